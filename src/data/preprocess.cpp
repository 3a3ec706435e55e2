#include "data/preprocess.h"

#include <ATen/Parallel.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>

#include "audio/clip_reader.h"
#include "base/hash.h"
#include "base/io_retry.h"
#include "base/spill_buffer.h"
#include "config/schema.h"
#include "data/gaps.h"
#include "data/shard.h"
#include "features/log_mel.h"
#include "telemetry/log.h"
#include "telemetry/progress.h"

namespace sed {
namespace {

constexpr double kMaxRecordingHours = 48;  // a small compressed file could otherwise fill the disk
constexpr size_t kMaxRecordingsPerShard = 64;
constexpr int64_t kMaxAudioBytesPerShard = int64_t{256} << 20;

/// The size and timestamps of an audio file. All zero if the file is missing or unreadable.
struct FileStamp {
  int64_t byte_count = 0, modification_seconds = 0, modification_nanoseconds = 0;
  int64_t change_seconds = 0, change_nanoseconds = 0;  // ctime, which unlike mtime cannot be restored by a program

  explicit FileStamp(const fs::path& path) {
    struct stat file_status{};
    const bool is_readable = retry_io(path, [&] {
      if (::access(path.c_str(), R_OK) == 0 && ::stat(path.c_str(), &file_status) == 0) return true;
      throw_if_transient(errno);
      return false;
    });
    if (!is_readable) return;
    byte_count = file_status.st_size;
    modification_seconds = file_status.st_mtim.tv_sec;
    modification_nanoseconds = file_status.st_mtim.tv_nsec;
    change_seconds = file_status.st_ctim.tv_sec;
    change_nanoseconds = file_status.st_ctim.tv_nsec;
  }

  /// The names of shards of decoder version 1 do not cover the change time.
  [[nodiscard]] uint64_t compute_hash(int decoder_version, uint64_t seed) const {
    const std::array fields = {byte_count,     modification_seconds, modification_nanoseconds,
                               change_seconds, change_nanoseconds,   int64_t{decoder_version}};
    return hash_bytes(as_byte_view(std::span(fields).first(decoder_version == 1 ? 3 : fields.size())), seed);
  }
};

/// Returns a JSON array with [dataset index, first recording index, recording count, file name] for each shard.
Json partition_into_shards(const std::vector<AnnotatedDataset>& datasets, const FeatureSettings& settings,
                           int decoder_version) {
  const uint64_t settings_hash = hash_bytes(get_section_fields({.features = settings}, "features").dump());
  Json shards = Json::array();
  for (size_t dataset_index = 0; dataset_index < datasets.size(); ++dataset_index) {
    const AnnotatedDataset& dataset = datasets[dataset_index];
    for (size_t next_index = 0; next_index < dataset.annotations.size();) {
      const size_t first_index = next_index;
      const size_t end_index = std::min(first_index + kMaxRecordingsPerShard, dataset.annotations.size());
      uint64_t hash = dataset.channel == 0 ? settings_hash : hash_bytes(std::to_string(dataset.channel), settings_hash);
      for (int64_t byte_count = 0; next_index < end_index && byte_count < kMaxAudioBytesPerShard; ++next_index) {
        const FileStamp stamp(dataset.audio_directory / dataset.annotations[next_index].name);
        hash = stamp.compute_hash(decoder_version, hash_annotation(dataset.annotations[next_index], hash));
        byte_count += stamp.byte_count;
      }
      shards.push_back({dataset_index, first_index, next_index - first_index,
                        format_string("{}-{}.h5", dataset.name, to_hex(hash))});
    }
  }
  return shards;
}

struct ExtractedRecording {
  Recording recording;
  SpillBuffer features;
  std::vector<double> band_sums, band_square_sums;
};

void append_clip(ExtractedRecording& extracted, const at::Tensor& log_mel) {
  const at::Tensor half_log_mel = log_mel.to(at::kHalf);
  extracted.features.append(as_byte_view(std::span(half_log_mel.data_ptr<c10::Half>(), half_log_mel.numel())));
  const int64_t band_count = log_mel.size(1);
  extracted.band_sums.resize(band_count);
  extracted.band_square_sums.resize(band_count);
  const float* values = log_mel.data_ptr<float>();
  for (int64_t frame = log_mel.size(0); frame > 0; --frame, values += band_count) {
    for (int64_t band = 0; band < band_count; ++band) {
      extracted.band_sums[band] += values[band];
      extracted.band_square_sums[band] += double{values[band]} * values[band];
    }
  }
  ++extracted.recording.clip_count;
}

ExtractedRecording make_skipped_recording(const Annotation& annotation, const std::string& reason) {
  ExtractedRecording skipped;
  skipped.recording = {annotation};
  skipped.recording.skip_reason = reason;
  return skipped;
}

/// Undecodable intervals are removed from both the audio and the labels, so they are neither trained on nor scored.
ExtractedRecording extract_recording(const AnnotatedDataset& dataset, const Annotation& annotation,
                                     const fs::path& shard_path, const LogMel& extractor,
                                     const FeatureSettings& settings, const DecodingPolicy& policy) {
  const auto rejection = policy.rejection_reasons.find({dataset.name, annotation.name});
  if (rejection != policy.rejection_reasons.end()) return make_skipped_recording(annotation, rejection->second);
  const fs::path path = dataset.audio_directory / annotation.name;
  try {
    ExtractedRecording extracted;  // not a designated initialiser: GCC 16 mishandles an exception in one
    extracted.recording = {annotation};
    extracted.features = SpillBuffer(shard_path);
    ClipReader reader(path, settings,
                      {.channel = dataset.channel, .fills_gaps = false, .decoder_version = policy.decoder_version});
    for (std::vector<float> clip(settings.get_clip_sample_count()); reader.read_clip(clip);) {
      if (reader.get_duration_seconds() > 3600 * kMaxRecordingHours) {
        throw InputError("{} is longer than {} hours, the limit for training. Split it into shorter files",
                         path.string(), kMaxRecordingHours);
      }
      append_clip(extracted, extractor(clip));
    }
    extracted.recording.events = remove_gaps(annotation.events, reader.get_gaps());
    extracted.recording.soft_events = remove_gaps_from_soft_events(annotation.soft_events, reader.get_gaps());
    extracted.recording.duration_seconds = reader.get_duration_seconds();
    extracted.recording.audio_hash = reader.get_content_hash();
    extracted.recording.warning = reader.get_warning();
    return extracted;
  } catch (const UnreadableAudioError& error) {
    return make_skipped_recording(annotation, error.what());
  }
}

std::vector<ExtractedRecording> extract_shard_recordings(const AnnotatedDataset& dataset, const PlannedShard& shard,
                                                         const FeatureSettings& settings,
                                                         const DecodingPolicy& policy) {
  const LogMel extractor(settings);
  std::vector<ExtractedRecording> recordings(shard.recording_count);
  std::atomic<size_t> next_index = 0;  // dynamic scheduling, because recordings differ in length
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t, int64_t) {
    for (size_t i = next_index++; i < recordings.size(); i = next_index++) {
      recordings[i] = extract_recording(dataset, dataset.annotations[shard.first_recording_index + i], shard.path,
                                        extractor, settings, policy);
    }
  });
  return recordings;
}

void write_extracted_shard(const fs::path& path, std::vector<ExtractedRecording> recordings,
                           const FeatureSettings& settings) {
  ShardIndex index{.band_sums = std::vector<double>(settings.bands),
                   .band_square_sums = std::vector<double>(settings.bands)};
  for (ExtractedRecording& extracted : recordings) {
    index.recordings.push_back(std::move(extracted.recording));
    for (size_t band = 0; band < extracted.band_sums.size(); ++band) {
      index.band_sums[band] += extracted.band_sums[band];
      index.band_square_sums[band] += extracted.band_square_sums[band];
    }
  }
  const ChunkSource features = [&](const ChunkVisitor& visit) {
    for (const ExtractedRecording& extracted : recordings) extracted.features.visit_chunks(visit);
  };
  write_shard(path, index, features, settings);
}

bool is_valid_shard(const fs::path& shard_path) {
  if (!path_exists(shard_path)) return false;
  try {
    verify_shard(shard_path);
    return true;
  } catch (const CorruptFileError& error) {
    log::log_on_this_rank("warning: {}. Rebuilding the shard", error.what());
    return false;
  }
}

}  // namespace

std::vector<PlannedShard> plan_shards(const Communicator& world, const std::vector<AnnotatedDataset>& datasets,
                                      const FeatureSettings& settings, const fs::path& directory,
                                      const DecodingPolicy& policy) {
  std::vector<PlannedShard> plan;
  for (const Json& entry : Json::parse(world.run_on_root_and_broadcast(
           [&] { return partition_into_shards(datasets, settings, policy.decoder_version).dump(); }))) {
    plan.push_back({.dataset_index = entry[0],
                    .first_recording_index = entry[1],
                    .recording_count = entry[2],
                    .path = directory / entry[3].get<std::string>()});
  }
  return plan;
}

// Each round builds one shard per rank. This bounds the wait at a collective, and propagates errors and stop requests
// after every round.
void build_shards(const Communicator& world, const std::vector<AnnotatedDataset>& datasets,
                  const std::vector<PlannedShard>& plan, const FeatureSettings& settings, const DecodingPolicy& policy,
                  const std::stop_token& stop_token) {
  int64_t total_recording_count = 0;
  for (const PlannedShard& shard : plan) total_recording_count += static_cast<int64_t>(shard.recording_count);
  ProgressBar progress("features", 0, total_recording_count);
  int64_t completed_recording_count = 0;
  std::future<void> pending_write;  // overlaps one shard's write with the next shard's extraction
  const auto wait_for_write = [&] {
    if (pending_write.valid()) pending_write.get();
  };
  for (size_t first_shard_index = 0; first_shard_index < plan.size(); first_shard_index += world.size()) {
    const auto round_shards =
        std::span(plan).subspan(first_shard_index, std::min<size_t>(world.size(), plan.size() - first_shard_index));
    world.run_and_propagate_errors([&] {
      if (world.rank() >= std::ssize(round_shards)) return;
      const PlannedShard& shard = round_shards[world.rank()];
      if (is_valid_shard(shard.path)) return;
      std::vector<ExtractedRecording> recordings =
          extract_shard_recordings(datasets[shard.dataset_index], shard, settings, policy);
      wait_for_write();
      pending_write =
          std::async(std::launch::async, write_extracted_shard, shard.path, std::move(recordings), settings);
    });
    for (const PlannedShard& shard : round_shards)
      completed_recording_count += static_cast<int64_t>(shard.recording_count);
    progress.update(completed_recording_count);
    if (world.all_reduce_any(stop_token.stop_requested())) break;
  }
  world.run_and_propagate_errors(wait_for_write);
  if (world.all_reduce_any(stop_token.stop_requested())) throw make_interrupted_error();
}

}  // namespace sed
