#include "results/run_results.h"

#include "support/support.h"

namespace sed {
namespace {

/// Returns a results.json with every kind of entry, in the released key order. "old" has only the keys of release 0.4.
Json make_results_json() {
  const std::string datasets = R"(
    "held_out": {"event_f1_macro": 0.25, "error_rate_macro": 1.0, "event_f1_micro": 0.2, "error_rate_micro": 1.1,
      "segment_f1_macro": 0.4, "intersection_f1_macro": 0.3, "psds": 0.1, "psds1": 0.0, "psds2": 0.5, "psds_ct": 0.05,
      "psds_method": "exact", "psds_at_50_thresholds": {"psds": 0.1, "psds1": 0.0, "psds2": 0.4, "psds_ct": 0.0},
      "clips": 16,
      "per_class": {"dog": {"events": 13, "event_f1": 0.1, "error_rate": 1.0, "segment_f1": 0.3, "intersection_f1": 0.2}},
      "classes_in_mean": ["dog"], "classes_not_in_mean": [], "used_for_selection": true,
      "tuned_rules": {"dog": {"threshold": 0.55, "median_frames": 1, "box_frames": 6, "merge_ratio": 3.0}}},
    "old": {"event_f1_macro": 0.0, "clips": 2, "per_class": {}, "used_for_selection": false})";
  return Json::parse(format_string(R"({{
    "stage1": {{"best_epoch": 3, {0}, "teacher": {{{0}}}}},
    "ensemble": {{"name": "stage1", "members": ["stage1"], "best_epoch": 3, {0}}},
    "ensembles": [{{"name": "beta1.0", "beta": 1.0, "members": ["a"], "missing": ["b"], {0}}},
                  {{"name": "top1", "members": ["a"], "missing": [], {0}}}],
    "distilled": {{"best_epoch": 1, {0}}},
    "jobs": [{{"name": "a", "beta": 1.0, "fold": 0, "epochs": 2, "best_epoch": 1, {0}}},
             {{"name": "b", "beta": 1.0, "fold": 1, "error": "training diverged"}}]}})",
                                   datasets));
}

TEST(RunResults, ReadThenWritePreservesEveryByte) {
  const Json expected = make_results_json();
  EXPECT_EQ(Json(expected.get<RunResults>()).dump(2), expected.dump(2));
}

TEST(RunResults, MissingMetricOrDatasetIsAnError) {
  const DatasetResults datasets = make_results_json().get<RunResults>().stage1.datasets;
  EXPECT_EQ(get_dataset_metrics(datasets, "held_out").get_value(Metric::kPsds2), 0.5);
  EXPECT_THROW(std::ignore = get_dataset_metrics(datasets, "old").get_value(Metric::kPsds2), Error);
  EXPECT_THROW(get_dataset_metrics(datasets, "teacher"), Error);
}

TEST(RunResults, ValueOfWrongTypeIsCorruptFile) {
  const TemporaryDirectory directory;
  for (const char* pointer :
       {"/stage1", "/stage1/held_out/psds1", "/stage1/held_out/per_class/dog", "/ensemble/members",
        "/stage1/held_out/tuned_rules/dog", "/ensembles", "/jobs/0/fold", "/jobs/1/error"}) {
    Json json = make_results_json();
    json.at(Json::json_pointer(pointer)) = nullptr;
    write_json(directory / "results.json", json);
    const auto read_results = [&] {
      read_and_convert_json(directory / "results.json",
                            [](const Json& contents) { std::ignore = contents.get<RunResults>(); });
    };
    EXPECT_THAT(capture_input_error(read_results), HasSubstr("results.json is corrupt")) << pointer;
  }
}

}  // namespace
}  // namespace sed
