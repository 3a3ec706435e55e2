#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "annotations/event_writer.h"
#include "audio/clip_reader.h"
#include "runtime/execution_context.h"

namespace sed {

struct DetectOptions {
  std::string model_path;
  std::vector<std::string> audio_paths;  // files and directories; "-" is standard input
  RawPcmFormat raw_format;               // the sample format of standard input
  int64_t channel = 0;                   // 1-based; 0 downmixes all channels
  std::optional<double> threshold;       // overrides the model's threshold for every class
  EventFormat format = EventFormat::kDcase;
  std::string events_directory;  // receives one event file per recording; if empty, events go to the stream
  std::string scores_directory;  // receives one frame score table per recording; if empty, none is written
};

/// Detects events in every readable recording of `options`, then throws InputError if any recording was unreadable.
void detect_files(const ExecutionContext& context, const DetectOptions& options, std::ostream& stream);

}  // namespace sed
