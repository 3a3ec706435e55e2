#include "sed_dist/model.h"

#include <algorithm>

#include "inference/detector.h"
#include "models/model_file.h"
#include "serialization/run_directory.h"

// The library does not own the process, so it changes no allocator or signal settings, and restores the thread count.
namespace sed_dist {
namespace {

sed::ExecutionContext make_context(const ModelOptions& options) {
  if (options.thread_count < 0)
    throw sed::InputError("ModelOptions::thread_count must be 0 or positive, got {}", options.thread_count);
  sed::ExecutionContext context{.infers_in_bf16 = true, .thread_count = options.thread_count};
  if (options.precision == Precision::kBf16) context.precision = sed::Precision::kBf16;
  if (options.precision == Precision::kFp64) context.precision = sed::Precision::kFp64;
  return context;
}

std::vector<Event> detect_events(const std::vector<sed::Network>& members, sed::ClipReader reader) {
  sed::Events detected;
  sed::Detector detector(members, /*partition=*/{});
  detector.add_recording(
      reader, [&](const sed::DecodedChunk& decoded, bool) { detected.append_range(decoded.events); },
      /*is_live=*/false);
  detector.flush();
  std::ranges::sort(detected);
  std::vector<Event> events;
  for (auto& [onset, offset, label] : detected) events.push_back({onset, offset, std::move(label)});
  return events;
}

}  // namespace

struct Model::Members {
  std::vector<sed::Network> networks;

  [[nodiscard]] const sed::ModelSpec& spec() const { return networks.front().spec(); }
  [[nodiscard]] const sed::ExecutionContext& context() const { return networks.front().context(); }
};

Model::Model(const std::filesystem::path& path) : Model(path, {}) {}

Model::Model(const std::filesystem::path& path, const ModelOptions& options) {
  const sed::ExecutionContext context = make_context(options);
  const sed::ExecutionGuard execution_guard(context);
  members_ = std::make_shared<const Members>(sed::load_model(sed::resolve_model_path(path), context));
}

const std::vector<std::string>& Model::classes() const { return members_->spec().classes; }

std::vector<Event> Model::detect(const std::filesystem::path& audio) const try {
  const sed::ExecutionGuard execution_guard(members_->context());
  return detect_events(members_->networks, {audio, members_->spec().features});
} catch (const sed::UnreadableAudioError& error) {
  throw sed::InputError("{}: {}", audio.string(), error.what());
}

std::vector<Event> Model::detect(const float* samples, std::size_t count, int sample_rate) const try {
  const sed::ExecutionGuard execution_guard(members_->context());
  return detect_events(members_->networks, {std::span(samples, count), sample_rate, members_->spec().features});
} catch (const sed::UnreadableAudioError& error) {
  throw sed::InputError("the audio: {}", error.what());
}

}  // namespace sed_dist
