#include "synthesis/corpus_writer.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>

#include "annotations/event_writer.h"
#include "annotations/labels.h"
#include "audio/audio_files.h"
#include "base/files.h"
#include "base/format.h"
#include "base/parallel.h"
#include "base/table.h"
#include "base/text.h"
#include "runtime/thread_count_guard.h"
#include "telemetry/progress.h"

namespace sed {
namespace {

struct CorpusSubset {
  std::string_view name;
  std::string_view path;  // relative path of the audio directory, and of the label table without ".tsv"
  LabelKind kind;
  SoundBank SoundBanks::* bank;
  int64_t clip_count;

  [[nodiscard]] std::string get_clip_name(size_t clip_index) const {
    return format_string("{}_{:06}.wav", name, clip_index);
  }
  [[nodiscard]] fs::path get_audio_directory(const fs::path& root) const { return root / "audio" / path; }

  /// The unlabelled subset has no table, so that users can add files to its directory.
  [[nodiscard]] bool has_table() const { return kind != LabelKind::kFilenamesOnly; }
  [[nodiscard]] fs::path get_table_path(const fs::path& root) const {
    return root / "metadata" / format_string("{}.tsv", path);
  }
};

std::vector<CorpusSubset> list_subsets(const ClipCounts& counts) {
  std::vector<CorpusSubset> subsets = {
      {"strong", "train/synthetic", LabelKind::kStrong, &SoundBanks::training, counts.strong},
      {"weak", "train/weak", LabelKind::kWeak, &SoundBanks::training, counts.weak},
      {"unlabelled", "train/unlabel_in_domain", LabelKind::kFilenamesOnly, &SoundBanks::training, counts.unlabelled},
      {"validation", "validation/validation", LabelKind::kStrong, &SoundBanks::validation, counts.validation}};
  std::erase_if(subsets, [](const CorpusSubset& subset) { return subset.clip_count == 0; });
  return subsets;
}

std::string format_table_header(LabelKind kind) {
  return kind == LabelKind::kWeak ? "filename\tevent_labels\n" : EventWriter(EventFormat::kDcase).format_header();
}

std::string format_table_rows(LabelKind kind, const std::string& name, const Events& events) {
  if (kind == LabelKind::kStrong)
    return events.empty() ? name + "\t\t\t\n" : EventWriter(EventFormat::kDcase).format_rows(name, events);
  std::set<std::string> tags;
  for (const Event& event : events) tags.insert(event.label);
  return format_string("{}\t{}\n", name, escape_tsv_cell(join({tags.begin(), tags.end()}, ",")));
}

}  // namespace

void write_corpus(const fs::path& root, const SoundBanks& banks, const MixSettings& settings, const ClipCounts& counts,
                  RngKey key) {
  ProgressBar progress("Mixing", 0, counts.strong + counts.weak + counts.unlabelled + counts.validation);
  std::mutex progress_mutex;
  int64_t completed_count = 0;
  std::vector<std::pair<fs::path, std::string>> tables;
  for (const CorpusSubset& subset : list_subsets(counts)) {
    std::vector<std::string> lines(subset.clip_count);
    parallel_for_each_index(lines.size(), at::get_num_threads(), [&](size_t clip_index) {
      const ThreadCountGuard single_thread(1);  // the rounding of LibTorch's FFT depends on the thread count
      const std::string name = subset.get_clip_name(clip_index);
      const Soundscape clip = mix_soundscape(banks.*subset.bank, settings, key / name);
      write_wav(subset.get_audio_directory(root) / name, clip.samples, static_cast<int>(settings.sample_rate));
      lines[clip_index] = format_table_rows(subset.kind, name, clip.events);
      const std::scoped_lock lock(progress_mutex);
      progress.update(++completed_count);
    });
    if (subset.has_table())
      tables.emplace_back(subset.get_table_path(root), format_table_header(subset.kind) + join(lines, ""));
  }
  sync_file_system(root);
  for (const auto& [path, text] : tables) write_file(path, text);
}

bool is_corpus_complete(const fs::path& root, const ClipCounts& counts) {
  return std::ranges::all_of(list_subsets(counts), [&](const CorpusSubset& subset) {
    const auto clip_exists = [&](int64_t clip_index) {
      return path_exists(subset.get_audio_directory(root) / subset.get_clip_name(clip_index));
    };
    return (!subset.has_table() || path_exists(subset.get_table_path(root))) &&
           std::ranges::all_of(std::views::iota(int64_t{0}, subset.clip_count), clip_exists);
  });
}

}  // namespace sed
