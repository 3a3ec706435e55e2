#pragma once

#include <stop_token>

#include "data/corpus.h"
#include "serialization/run_directory.h"

namespace sed {

/// Extracts the datasets' features into shards unless they exist, loads the corpus from the shards, and logs its
/// statistics. Collective: every rank must call it.
Corpus prepare_corpus(const Communicator& world, const std::stop_token& stop_token, const Settings& settings,
                      const RunDirectory& run_directory);

}  // namespace sed
