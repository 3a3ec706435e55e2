#include "training/checkpoints.h"

#include "base/files.h"
#include "telemetry/log.h"

namespace sed {
namespace {

namespace fs = std::filesystem;

constexpr FileFormat kFormat{"sed_dist checkpoint", 1};

}  // namespace

CheckpointManager::CheckpointManager(const fs::path& directory)
    : latest_path_(directory / "checkpoint.safetensors"),
      previous_path_(directory / "checkpoint.previous.safetensors") {}

std::optional<TensorFile> CheckpointManager::load(bool log_warnings) {
  std::string error_messages;
  for (const fs::path& path : {latest_path_, previous_path_}) {
    if (!path_exists(path)) continue;
    try {
      TensorFile file = read_safetensors(path, kFormat);
      is_latest_valid_ = path == latest_path_;
      if (log_warnings && !error_messages.empty())
        log::log_on_this_rank("warning: {}Resuming from {}", error_messages, path.string());
      return file;
    } catch (const CorruptFileError& error) {
      error_messages += format_string("{}. ", error.what());
    }
  }
  if (!error_messages.empty())
    throw InputError("{}All checkpoints in {} are corrupt. Delete them to restart the stage", error_messages,
                     latest_path_.parent_path().string());
  return std::nullopt;
}

bool CheckpointManager::has_checkpoint() const { return path_exists(latest_path_) || path_exists(previous_path_); }

void CheckpointManager::save(TensorFile file) {
  if (is_latest_valid_) fs::rename(latest_path_, previous_path_);
  is_latest_valid_ = false;
  write_safetensors(latest_path_, kFormat, std::move(file));
  is_latest_valid_ = true;
}

}  // namespace sed
