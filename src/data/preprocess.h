#pragma once

#include <map>
#include <stop_token>
#include <vector>

#include "audio/audio_decoder.h"
#include "config/settings.h"
#include "data/sources.h"
#include "distributed/communicator.h"

namespace sed {

/// A contiguous range of one dataset's recordings. The file name contains a hash of all inputs: the feature settings,
/// the labels, the channel, the decoder version, and each audio file's name, size and timestamps. A changed input
/// therefore yields a new shard, and existing shards are never modified.
struct PlannedShard {
  size_t dataset_index;
  size_t first_recording_index;
  size_t recording_count;
  std::filesystem::path path;
};

/// A run keeps the decoder version that it began with, and continues to skip the files that this version rejected.
struct DecodingPolicy {
  int decoder_version = kDecoderVersion;
  std::map<std::pair<std::string, std::string>, std::string> rejection_reasons;  // by dataset and file name
};

/// Partitions the datasets into shards under `directory`. Collective; only rank 0 reads the audio files' metadata.
std::vector<PlannedShard> plan_shards(const Communicator& world, const std::vector<AnnotatedDataset>& datasets,
                                      const FeatureSettings& settings, const std::filesystem::path& directory,
                                      const DecodingPolicy& policy = {});

/// Builds each shard of `plan` that is missing or corrupt, using all ranks and threads. Collective.
void build_shards(const Communicator& world, const std::vector<AnnotatedDataset>& datasets,
                  const std::vector<PlannedShard>& plan, const FeatureSettings& settings,
                  const DecodingPolicy& policy = {}, const std::stop_token& stop_token = {});

}  // namespace sed
