#include "data/split.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "data/duplicates.h"

namespace sed {
namespace {

using Recordings = std::span<const CorpusRecording>;

/// For each recording, the indices of the test and strong recordings that it duplicates.
using DuplicateMatches = std::vector<std::vector<size_t>>;

bool is_evaluable(const CorpusRecording& entry) {
  return entry.recording->clip_count > 0 && (entry.role == DatasetRole::kTest || entry.role == DatasetRole::kStrong);
}

/// Matches each training recording to the first test recording with identical samples, or else to the first such strong
/// recording.
DuplicateMatches find_exact_duplicates(Recordings recordings) {
  std::unordered_map<uint64_t, size_t> first_by_hash;
  for (const DatasetRole role : {DatasetRole::kTest, DatasetRole::kStrong}) {
    for (size_t i = 0; i < recordings.size(); ++i) {
      if (recordings[i].role == role && is_evaluable(recordings[i]))
        first_by_hash.emplace(recordings[i].recording->audio_hash, i);
    }
  }
  DuplicateMatches matches(recordings.size());
  for (size_t i = 0; i < recordings.size(); ++i) {
    const auto original = first_by_hash.find(recordings[i].recording->audio_hash);
    if (recordings[i].role != DatasetRole::kTest && original != first_by_hash.end() && original->second != i)
      matches[i].push_back(original->second);
  }
  return matches;
}

DuplicateMatches find_all_duplicates(Recordings recordings, const Fingerprinter& fingerprinter) {
  std::vector<DuplicateCandidate> candidates;
  for (const CorpusRecording& entry : recordings) {
    candidates.push_back({.features = {entry.features, entry.recording->clip_count, entry.recording->duration_seconds},
                          .is_indexed = is_evaluable(entry),
                          .is_queried = entry.role != DatasetRole::kTest});
  }
  DuplicateMatches matches = find_exact_duplicates(recordings);
  const DuplicateMatches near_matches = find_near_duplicates(candidates, fingerprinter, at::get_num_threads());
  for (size_t i = 0; i < matches.size(); ++i) matches[i].append_range(near_matches[i]);
  return matches;
}

DataSplit exclude_test_duplicates(Recordings recordings, const DuplicateMatches& matches) {
  DataSplit split;
  for (size_t i = 0; i < matches.size(); ++i) {
    const auto match =
        std::ranges::find(matches[i], DatasetRole::kTest, [&](size_t index) { return recordings[index].role; });
    if (match != matches[i].end()) split.duplicates.emplace(i, *match);
  }
  return split;
}

/// Returns, by dataset index, the shuffled indices of the strong recordings that are not excluded as duplicates.
std::map<size_t, std::vector<size_t>> shuffle_strong_datasets(Recordings recordings, const DataSplit& split,
                                                              RngKey key) {
  std::map<size_t, std::vector<size_t>> indices_by_dataset;
  for (size_t i = 0; i < recordings.size(); ++i) {
    if (recordings[i].role == DatasetRole::kStrong && is_evaluable(recordings[i]) && !split.duplicates.contains(i))
      indices_by_dataset[recordings[i].dataset_index].push_back(i);
  }
  for (auto& [dataset_index, indices] : indices_by_dataset) {
    const std::vector<size_t> ordered = indices;
    for (int64_t i = 0; i < std::ssize(ordered); ++i)
      indices[(key / static_cast<int64_t>(dataset_index)).permute_index(i, std::ssize(ordered))] = ordered[i];
  }
  return indices_by_dataset;
}

int64_t count_held_out(size_t recording_count, double held_out_fraction) {
  return recording_count > 1 ? std::llround(held_out_fraction * static_cast<double>(recording_count)) : 0;
}

/// Strong recordings that duplicate each other. If the group is held out, its longest member is evaluated and the other
/// members are unused.
struct DuplicateGroup {
  std::vector<size_t> members;  // the longest first
  std::set<std::string> training_classes, held_out_classes;
  bool has_duplicates = false;  // in any training dataset
  bool is_held_out = false;
};

/// Returns groups in the order of `candidates`, but with the groups that have duplicates last, because holding one out
/// discards training data.
std::vector<DuplicateGroup> group_duplicates(Recordings recordings, const std::vector<size_t>& candidates,
                                             const DuplicateMatches& matches, const DataSplit& split) {
  std::vector<size_t> parents(recordings.size());  // a disjoint-set forest
  std::ranges::iota(parents, 0);
  const auto find_root = [&](size_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
  };
  std::vector<bool> has_duplicate(recordings.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    if (split.duplicates.contains(i)) continue;
    for (const size_t match : matches[i]) {
      has_duplicate[match] = true;
      if (recordings[i].role == DatasetRole::kStrong) parents[find_root(i)] = find_root(match);
    }
  }
  std::vector<DuplicateGroup> groups;
  std::unordered_map<size_t, size_t> group_by_root;
  for (const size_t index : candidates) {
    const auto [entry, is_new] = group_by_root.emplace(find_root(index), groups.size());
    DuplicateGroup& group = is_new ? groups.emplace_back() : groups[entry->second];
    group.members.push_back(index);
    group.has_duplicates = group.has_duplicates || has_duplicate[index];
    for (const Event& event : recordings[index].recording->events) group.training_classes.insert(event.label);
  }
  for (DuplicateGroup& group : groups) {
    std::ranges::stable_sort(group.members, std::greater(),
                             [&](size_t index) { return recordings[index].recording->duration_seconds; });
    for (const Event& event : recordings[group.members.front()].recording->events)
      group.held_out_classes.insert(event.label);
  }
  std::ranges::stable_partition(groups, std::not_fn(&DuplicateGroup::has_duplicates));
  return groups;
}

/// Tracks the number of groups per class in the training and held-out splits while groups move between them.
class ClassCoverage {
 public:
  explicit ClassCoverage(const std::vector<DuplicateGroup>& groups) {
    for (const DuplicateGroup& group : groups) add_counts(group, 1);
  }

  void move_to_other_split(DuplicateGroup& group) {
    add_counts(group, -1);
    group.is_held_out = !group.is_held_out;
    add_counts(group, 1);
  }

  /// Whether every class of `group` occurs in another group of the same split.
  bool is_redundant(const DuplicateGroup& group) {
    return std::ranges::all_of(get_classes(group, group.is_held_out),
                               [&](const std::string& label) { return counts_[{label, group.is_held_out}] > 1; });
  }

  /// Whether `group` has a class that the other split lacks.
  bool is_needed_in_other_split(const DuplicateGroup& group) {
    return std::ranges::any_of(get_classes(group, !group.is_held_out),
                               [&](const std::string& label) { return counts_[{label, !group.is_held_out}] == 0; });
  }

 private:
  static const std::set<std::string>& get_classes(const DuplicateGroup& group, bool is_held_out) {
    return is_held_out ? group.held_out_classes : group.training_classes;
  }

  void add_counts(const DuplicateGroup& group, int delta) {
    for (const std::string& label : get_classes(group, group.is_held_out)) counts_[{label, group.is_held_out}] += delta;
  }

  std::map<std::pair<std::string, bool>, int64_t> counts_;  // by class and by whether they are held out
};

/// Holds out the first groups of each dataset, moves groups whose class is missing from the other split, and then moves
/// redundant groups until each dataset is at `held_out_fraction` again.
void stratify_groups(Recordings recordings, std::vector<DuplicateGroup>& groups, double held_out_fraction) {
  const auto get_dataset_index = [&](const DuplicateGroup& group) {
    return recordings[group.members.front()].dataset_index;
  };
  std::map<size_t, int64_t> deficits;  // held-out groups still needed, by dataset index
  for (const DuplicateGroup& group : groups) ++deficits[get_dataset_index(group)];
  for (int64_t& deficit : std::views::values(deficits)) deficit = count_held_out(deficit, held_out_fraction);
  ClassCoverage coverage(groups);
  const auto move_if = [&](auto&& range, bool is_held_out, const auto& condition) {
    for (DuplicateGroup& group : range) {
      if (group.is_held_out != is_held_out || !condition(group)) continue;
      deficits[get_dataset_index(group)] += is_held_out ? 1 : -1;
      coverage.move_to_other_split(group);
    }
  };
  const auto get_deficit = [&](const DuplicateGroup& group) { return deficits[get_dataset_index(group)]; };
  move_if(groups, false, [&](const DuplicateGroup& group) { return get_deficit(group) > 0; });
  move_if(std::views::reverse(groups), true,
          [&](const DuplicateGroup& group) { return coverage.is_needed_in_other_split(group); });
  move_if(groups, false, [&](const DuplicateGroup& group) {
    return coverage.is_needed_in_other_split(group) && coverage.is_redundant(group);
  });
  move_if(groups, false,
          [&](const DuplicateGroup& group) { return get_deficit(group) > 0 && coverage.is_redundant(group); });
  move_if(std::views::reverse(groups), true,
          [&](const DuplicateGroup& group) { return get_deficit(group) < 0 && coverage.is_redundant(group); });
}

}  // namespace

DataSplit split_recordings(Recordings recordings, const Fingerprinter& fingerprinter, double held_out_fraction,
                           RngKey key) {
  DuplicateMatches matches = find_all_duplicates(recordings, fingerprinter);
  DataSplit split = exclude_test_duplicates(recordings, matches);
  if (held_out_fraction == 0) return split;
  std::vector<size_t> candidates;
  for (const auto& [dataset_index, indices] : shuffle_strong_datasets(recordings, split, key))
    candidates.append_range(indices);
  std::vector<DuplicateGroup> groups = group_duplicates(recordings, candidates, matches, split);
  stratify_groups(recordings, groups, held_out_fraction);
  std::unordered_map<size_t, size_t> representatives;  // from each held-out group's members to its evaluated member
  for (const DuplicateGroup& group : groups | std::views::filter(&DuplicateGroup::is_held_out)) {
    split.held_out.insert(group.members.front());
    for (const size_t member : group.members) representatives[member] = group.members.front();
  }
  for (size_t i = 0; i < matches.size(); ++i) {
    matches[i].push_back(i);
    const auto match = std::ranges::find_if(matches[i], [&](size_t index) { return representatives.contains(index); });
    if (match != matches[i].end() && !split.held_out.contains(i)) split.duplicates.emplace(i, representatives[*match]);
  }
  return split;
}

DataSplit compute_legacy_split(Recordings recordings, double held_out_fraction, RngKey key) {
  DataSplit split = exclude_test_duplicates(recordings, find_exact_duplicates(recordings));
  for (const auto& [dataset_index, indices] : shuffle_strong_datasets(recordings, split, key))
    split.held_out.insert_range(indices | std::views::take(count_held_out(indices.size(), held_out_fraction)));
  return split;
}

FoldSplit split_fold(const Clips& clips, int64_t fold_index, int64_t fold_count, RngKey key) {
  std::map<size_t, int64_t> recording_counts;
  for (const Clip& clip : clips) recording_counts[clip.dataset_index] += clip.index_in_recording == 0 ? 1 : 0;
  std::map<size_t, int64_t> next_indices;
  FoldSplit fold_split;
  int64_t shuffled_index = 0;
  for (const Clip& clip : clips) {
    const int64_t recording_count = recording_counts[clip.dataset_index];
    if (clip.index_in_recording == 0)
      shuffled_index = (key / static_cast<int64_t>(clip.dataset_index))
                           .permute_index(next_indices[clip.dataset_index]++, recording_count);
    (recording_count > 1 && fold_count > 1 && shuffled_index % fold_count == fold_index ? fold_split.validation_clips
                                                                                        : fold_split.training_clips)
        .push_back(clip);
  }
  return fold_split;
}

}  // namespace sed
