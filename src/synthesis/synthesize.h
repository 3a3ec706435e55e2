#pragma once

#include "synthesis/bank_reader.h"
#include "synthesis/corpus_writer.h"

namespace sed {

struct SynthRequest {
  BankDirectories directories;
  fs::path output_directory;
  ClipCounts counts;
  MixSettings mix_settings;
  double validation_fraction = 0.2;
  int64_t seed = 0;
};

/// How many source recordings are mixed into the training clips and into the validation clips.
struct SourceCounts {
  size_t training = 0;
  size_t validation = 0;
};

struct SynthResult {
  std::map<std::string, SourceCounts> foregrounds;  // by class
  SourceCounts backgrounds;
  bool was_complete = false;  // the corpus already existed, so nothing was written
};

/// Synthesizes a labelled corpus from isolated sounds and backgrounds.
SynthResult synthesize_corpus(const SynthRequest& request);

}  // namespace sed
