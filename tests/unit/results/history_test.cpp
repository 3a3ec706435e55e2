#include "results/history.h"

#include "serialization/safetensors.h"
#include "support/support.h"
#include "training/checkpoints.h"

namespace sed {
namespace {

TEST(History, ReadThenWritePreservesEveryByte) {
  const std::string log = R"({"epoch":1,"step":20,"loss":1.3920657813549042,"weak_loss":0.0,"learning_rate":0.003,)"
                          R"("clips":{"event_f1_macro":0.25,"error_rate_macro":1.0,"clips":16},)"
                          R"("teacher":{"clips":{"event_f1_macro":0.5,"error_rate_macro":1.5,"clips":16}}})"
                          "\n"
                          R"({"epoch":2,"step":40,"loss":0.5,"learning_rate":1e-05,"fold_loss":0.75})"
                          "\n";
  const TemporaryDirectory directory;
  write_file(directory / "log.jsonl", log);
  const TrainingHistory history = read_history(directory / "");
  ASSERT_EQ(history.size(), 2);
  EXPECT_EQ(history[0].get_selection_score(), 0.25);
  EXPECT_EQ(history[0].metrics_by_network.at("teacher").get_value(Metric::kEventF1Macro), 0.5);
  EXPECT_EQ(history[1].get_all_losses(), (NamedLosses{{"loss", 0.5}, {"fold_loss", 0.75}}));
  EXPECT_THROW(std::ignore = history[1].get_selection_score(), Error);
  write_history(directory / "copy", history);
  EXPECT_EQ(read_file_bytes(directory / "copy/log.jsonl"), log);
}

TEST(History, PreservesProgressOfReleasedCheckpoint) {
  const std::optional<TensorFile> file = CheckpointManager(get_source_directory() / "tests/released/0.1.0").load(false);
  const std::string progress = file ? file->metadata.at("progress") : "";
  EXPECT_EQ(Json(Json::parse(progress).get<TrainingProgress>()).dump(), progress);
}

TEST(History, RejectsIncompleteLine) {
  const TemporaryDirectory directory;
  for (const char* line : {"[]", "{", R"({"epoch":1})", R"({"epoch":1,"step":1,"learning_rate":1,"loss":null})",
                           R"({"epoch":1,"step":1,"learning_rate":1,"held_out":{}})"}) {
    write_file(directory / "log.jsonl", line);
    EXPECT_THAT(capture_input_error([&] { read_history(directory / ""); }), HasSubstr("log.jsonl is corrupt: line 1"))
        << line;
  }
}

}  // namespace
}  // namespace sed
