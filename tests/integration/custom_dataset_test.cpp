#include <fstream>

#include "annotations/labels.h"
#include "models/model_file.h"
#include "support/corpus.h"

namespace sed {
namespace {

/// Trains on directories that are listed in data.sets and do not follow DESED's layout.
class CustomDatasetTest : public testing::Test {
 protected:
  void write_recording(const std::string& name, double seconds = 2) {
    write_audio(corpus.get_output_path(name), make_tone(400, 0.5, 1.5, seconds, 16'000, RngKey(++recording_count)),
                16'000);
  }

  [[nodiscard]] ProcessResult run_training(const std::string& datasets_toml, const std::string& stage = "run") const {
    write_file(corpus.get_output_path("my.toml"), "extends = 'tiny.toml'\n" + datasets_toml);
    return run_subprocess(make_program_command("sed_dist", 2) + StringList{stage, "--config",
                                                                           corpus.get_output_path("my.toml"), "--out",
                                                                           corpus.get_output_path("run")});
  }

  [[nodiscard]] StringList load_model_classes() const {
    return load_model(corpus.get_output_path("run/stage1/student.safetensors"), {}).at(0).spec().classes;
  }

  TinyCorpus corpus;
  int recording_count = 0;
};

TEST_F(CustomDatasetTest, TrainsOnMultipleDatasetsWithMixedLabelFormats) {
  write_recording("field/a, b.WAV", 7);
  write_file(corpus.get_output_path("field/a, b.txt"), "0.5\t1.5\t<script>\n1\t3\t<script>\n6\t8\ta\"b\n");
  write_recording("field/cafe\u0301.flac", 0.05);
  write_file(corpus.get_output_path("field/caf\u00e9.txt"), "");
  write_recording("field/not yet.wav");
  for (const char* subdirectory : {"1", "2", "3"})
    write_file(corpus.get_output_path(format_string("field/{}/CONFIG.TXT", subdirectory)), "Gain : Low\n");
  write_file(corpus.get_output_path("field/._a, b.txt"), "\x01\x02");
  write_audio(corpus.get_output_path("raven/silence.wav"), std::vector<float>(32'000), 16'000);
  write_file(corpus.get_output_path("tables/silence.Table.1.selections.txt"),
             "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t0\t1\towl\n");
  write_recording("tagged/long.wav", 9);
  write_file(corpus.get_output_path("tags.csv"), "Filename;Event_Labels\nlong;owl\n");
  write_recording("more/deep/down.wav", 5);
  write_recording("test/t.wav", 5);
  write_file(corpus.get_output_path("test/t.txt"), "0.5\t1.5\towl\n2\t3\tcrow\n");

  const ProcessResult outcome = run_training(R"(data.held_out = 0
    data.sets = [{ role = "strong", audio = "field" }, { role = "strong", audio = "raven/", labels = "tables" },
                 { role = "weak", audio = "tagged", labels = "tags.csv" }, { role = "unlabelled", audio = "more" },
                 { role = "test", audio = "test", name = "winter" }])");
  ASSERT_EQ(outcome.exit_status, 0) << outcome.stderr_text;
  EXPECT_THAT(outcome.stderr_text,
              testing::ContainsRegex("field +strong +2 +0.00 +1 not in the labels, and skipped; 1 overlapping"));
  EXPECT_THAT(outcome.stderr_text, AllOf(testing::ContainsRegex(" 0 +1 +1 +1  owl"), HasSubstr("will score 0: crow"),
                                         HasSubstr("Pseudo-labelling 8 clips")));
  EXPECT_THAT(read_file_bytes(corpus.get_output_path("run/skipped.tsv")), HasSubstr("not yet.wav\tnot in the labels"));
  EXPECT_THAT(outcome.stderr_text, testing::ContainsRegex("not label files: .*1/CONFIG.TXT"));
  EXPECT_THAT(outcome.stdout_text + outcome.stderr_text,
              AllOf(HasSubstr("F1 and error rate are macro-averaged over the classes"),
                    HasSubstr("'winter' are over the classes that it has (2). It has no events of: <")));
  EXPECT_THAT(load_model_classes(), ElementsAre("<script>", "a\"b", "owl"));
  EXPECT_EQ(
      read_json(corpus.get_output_path("run/results.json"))["ensemble"]["winter"]["per_class"]["crow"]["event_f1"], 0);
  EXPECT_THAT(
      run_checked(make_program_command("sed_dist") + StringList{"--out", corpus.get_output_path("run")}).stderr_text,
      HasSubstr("already complete"));
}

TEST_F(CustomDatasetTest, TrainsWith1Or500Classes) {
  for (const int class_count : {1, 500}) {
    fs::remove_all(corpus.get_output_path("run"));
    for (int clip = 0; clip < 5; ++clip) {
      write_recording(format_string("in/{}.wav", clip));
      std::string labels;
      for (int label = 0; label < class_count; ++label) labels += format_string("0.5\t1.5\tclass {}\n", label);
      write_file(corpus.get_output_path(format_string("in/{}.txt", clip)), labels);
    }
    ASSERT_EQ(run_training("[[data.sets]]\nrole = 'strong'\naudio = 'in'\n", "stage1").exit_status, 0);
    EXPECT_EQ(load_model_classes().size(), class_count);
    EXPECT_EQ(read_json(corpus.get_output_path("run/results.json"))["stage1"]["held_out"]["per_class"].size(),
              class_count);
  }
}

TEST_F(CustomDatasetTest, ReportsInvalidDatasetConfiguration) {
  write_recording("in/a.wav");
  const auto expect_datasets_rejected = [&](const std::string& datasets_toml, const std::string& expected_message) {
    const ProcessResult outcome = run_training(datasets_toml);
    EXPECT_EQ(outcome.exit_status, 2) << datasets_toml;
    EXPECT_THAT(outcome.stderr_text, HasSubstr(expected_message));
  };
  expect_datasets_rejected("[[data.sets]]\nrole = 'strong'\naudio = 'in'\nlables = 'x'",
                           "my.toml:5: there is no setting 'lables'. Did you mean 'labels'?");
  expect_datasets_rejected("[[data.sets]]\naudio = 'in'", "my.toml:2: a dataset needs a 'role'");
  expect_datasets_rejected("[[data.sets]]\nrole = 'strong'\naudio = 'in'", "has no labels: no .txt file");
  expect_datasets_rejected("[[data.sets]]\nrole = 'unlabelled'\naudio = 'in'", "no strong or weak dataset");
  expect_datasets_rejected("data.sets = [{ role = 'strong', audio = 'in' }, { role = 'test', audio = 'in' }]",
                           "the name 'in' of the dataset");
  write_file(corpus.get_output_path("in/a.txt"), "500\t1500\tmilliseconds\n");
  expect_datasets_rejected("[[data.sets]]\nrole = 'strong'\naudio = 'in'", "start after their recording ends");
  write_file(corpus.get_output_path("in/a.Table.1.selections.txt"),
             "Begin Time (s)\tEnd Time (s)\tBegin File\tLabel\n0\t1\tZOOM1.WAV\tcat\n");
  expect_datasets_rejected("[[data.sets]]\nrole = 'strong'\naudio = 'in'", "both label a. Keep one");
  fs::remove(corpus.get_output_path("in/a.Table.1.selections.txt"));
  write_file(corpus.get_output_path("in/a.txt"), "0\t1\tÉlan\n");
  write_file(corpus.get_output_path("tags.tsv"), "filename\tevent_labels\na.wav\télan\n");
  expect_datasets_rejected(
      "data.sets = [{ role = 'strong', audio = 'in' }, { role = 'weak', audio = 'in', name = 'w', labels = 'tags.tsv' "
      "}]",
      "a.txt:1 and 'élan' at");
  expect_datasets_rejected(
      "data.sets = [{ role = 'strong', audio = 'in' }, { role = 'test', audio = 'in', name = 't' }]",
      "none is left to train on");
}

}  // namespace
}  // namespace sed
