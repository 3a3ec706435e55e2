#include "parsers.h"

#include <functional>
#include <utility>

#include "annotations/durations.h"
#include "annotations/labels.h"
#include "annotations/recording_names.h"
#include "audio/container.h"
#include "metrics/bootstrap.h"
#include "models/model_file.h"

namespace sed {
namespace {

bool is_accepted(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void require_finite_metrics(const Json& report) {
  for (const Json& value : report) {
    if (value.is_number() && !std::isfinite(value.get<double>()))
      throw std::logic_error("a metric is not finite: " + report.dump());
  }
}

void score_against_itself(const std::vector<Annotation>& annotations) {
  ScoreInputs inputs{.operating_point_count = 1};
  std::vector<Events> predicted_events;
  std::vector<std::string> names;
  for (const Annotation& annotation : annotations) {
    inputs.reference_clips.push_back({.events = annotation.events, .duration_seconds = 30});
    predicted_events.insert(predicted_events.begin(), annotation.events);
    names.push_back(annotation.name);
  }
  inputs.predictions = predicted_events;
  inputs.get_operating_point = [&](size_t) { return predicted_events; };
  require_finite_metrics(make_scorer(inputs, 1).compute_metrics());
  require_finite_metrics(make_scorer(split_into_blocks(inputs), 1).compute_metrics());
  is_accepted([&] { std::ignore = RecordingNameIndex(names).match_all(names, ""); });
}

void require_invariant(bool condition, const char* description) {
  if (!condition) throw std::logic_error(std::string("invariant violated: ") + description);
}

void check_mpeg_invariants(const ByteStream& stream) {
  const size_t sync_offset = find_mpeg_sync(stream);
  require_invariant(sync_offset <= stream.get_size(), "sync_offset <= stream size");
  const std::string sync = stream.read_range(sync_offset, 2);
  require_invariant(sync.empty() || (sync.size() == 2 && sync[0] == '\xff' && (sync[1] & 0xe0) == 0xe0),
                    "11 bits are set at sync_offset");
  require_invariant(!is_truncated_mp3_frame(stream) || (sync_offset == 0 && stream.get_size() <= 1440),
                    "a truncated MP3 frame starts with a sync and is shorter than the largest frame");
  const int64_t frame_count = read_xing_frame_count(stream).value_or(0);
  require_invariant(std::in_range<uint32_t>(frame_count), "the Xing frame count has 32 bits");
}

void check_layout_invariants(const ContainerLayout& layout, size_t stream_size) {
  require_invariant(layout.byte_count > 0 && layout.byte_count <= stream_size, "0 < byte_count <= stream size");
  const int64_t frame_count = layout.flac_frame_count.value_or(0);
  require_invariant(frame_count >= 0 && frame_count < int64_t{1} << 36, "flac_frame_count has 36 bits");
  if (!layout.sample_chunk) return;
  const SampleChunk& chunk = *layout.sample_chunk;
  require_invariant(chunk.offset <= layout.byte_count && chunk.actual_bytes <= layout.byte_count - chunk.offset,
                    "sample_chunk ends within byte_count");
  require_invariant(chunk.stated_bytes.value_or(0) <= INT64_MAX, "stated_bytes fits in int64_t");
}

}  // namespace

bool try_parse_table(const std::filesystem::path& path) {
  ClassVocabulary vocabulary;
  const bool is_strong_table =
      is_accepted([&] { score_against_itself(read_label_file(path, LabelKind::kStrong, vocabulary, {}).annotations); });
  const bool is_weak_table = is_accepted([&] { read_label_file(path, LabelKind::kWeak, vocabulary, {}); });
  const bool is_duration_table = is_accepted([&] { read_durations(path); });
  const bool is_score_table = is_accepted([&] {
    Scorer scorer(GroundTruth({{.events = {{0.5, 2, "cat"}, {1, 3, "dog"}}, .duration_seconds = 10}}), 1);
    scorer.add_frame_scores([&](size_t) { return read_frame_scores(path); });
    require_finite_metrics(scorer.compute_metrics());
  });
  return is_strong_table || is_weak_table || is_duration_table || is_score_table;
}

bool try_load_model(const std::filesystem::path& path) {
  return is_accepted([&] {
    write_safetensors(path, {"sed_dist model", 1}, read_safetensors(path));
    std::ignore = load_model(path, {}).front().spec().get_frame_grid();
  });
}

void check_container_invariants(const std::filesystem::path& path) {
  for (ByteStream stream(path); stream.get_size() > 0;) {
    const std::string prefix = stream.read_range(0, 12);
    require_invariant(!has_audio_signature(prefix) || prefix.size() == 12, "a signature needs 12 bytes");
    // The offset is past the end of the stream if the last tag is truncated.
    const size_t offset = skip_tags(stream, 0);
    require_invariant(skip_tags(stream, offset) == offset, "skip_tags is idempotent");
    stream = stream.slice(offset);
    check_mpeg_invariants(stream);
    if (stream.get_size() == 0) return;
    const ContainerLayout layout = inspect_container(stream);
    check_layout_invariants(layout, stream.get_size());
    stream = stream.slice(layout.byte_count);
  }
}

}  // namespace sed
