#include "experiment/decoding_policy.h"

#include "audio/audio_files.h"
#include "base/table.h"
#include "experiment/manifest.h"
#include "telemetry/log.h"

namespace sed {

DecodingPolicy restore_decoding_policy(const RunDirectory& run_directory, std::vector<AnnotatedDataset>& datasets) {
  DecodingPolicy policy{.decoder_version = read_decoder_version(run_directory)};
  if (policy.decoder_version == kDecoderVersion) return policy;
  log::info("This run keeps audio decoder version {}, with which it began. A new --out uses version {}",
            policy.decoder_version, kDecoderVersion);
  for (AnnotatedDataset& dataset : datasets) {
    if (!dataset.labels_path.empty()) continue;
    std::erase_if(dataset.annotations,
                  [](const Annotation& annotation) { return !has_version1_extension(annotation.name); });
  }
  if (!path_exists(run_directory.get_skipped_table_path())) return policy;

  // Decoder version 1 rejected files whose header and size disagree. The run's skipped.tsv lists them.
  const Table table(run_directory.get_skipped_table_path(), {"filename"});
  for (const Table::Row& row : table.rows()) {
    const std::string_view reason = row[table.get_column_index("reason")];
    if (reason != "cut short" && !reason.starts_with("its header covers only")) continue;
    const std::string filename =
        fs::path(row[table.get_column_index("filename")]).lexically_normal();  // without any "./"
    policy.rejection_reasons.emplace(std::pair(row[table.get_column_index("set")], filename), reason);
  }
  return policy;
}

}  // namespace sed
