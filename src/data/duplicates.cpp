#include "data/duplicates.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "base/parallel.h"
#include "ops/cpu/simd.h"

// Equal hashes propose an alignment of two recordings. The hashes around them, the whole fingerprints, their levels,
// and then the envelopes confirm it. Only the last test reads the features again, and few pairs reach it.
namespace sed {
namespace {

using HashSpan = std::span<const uint32_t>;

/// The storage behind a `FingerprintView`.
struct FingerprintBuffer {
  std::vector<uint32_t> hashes;
  std::vector<int8_t> levels;

  explicit FingerprintBuffer(int64_t step_count = 0) : hashes(step_count), levels(step_count) {}

  void store_chunk(int64_t first_step, std::span<const StepHash> chunk) {
    std::ranges::transform(chunk, hashes.begin() + first_step, &StepHash::bits);
    std::ranges::transform(chunk, levels.begin() + first_step, &StepHash::level);
  }
  [[nodiscard]] FingerprintView get_view() const { return {hashes, levels}; }
};

/// Step 0 of the query is step `offset` of the indexed recording.
struct Alignment {
  size_t recording;
  int64_t offset;

  auto operator<=>(const Alignment&) const = default;
};

double compute_bit_error_rate(HashSpan a, HashSpan b, size_t stride) {
  BitErrors errors;
  for (size_t step = 0; step < a.size(); step += stride) errors.add_hashes(a[step], b[step]);
  return errors.compute_rate();
}

/// The fingerprints of the indexed recordings, concatenated, and a map from a hash to its positions in them.
class HashIndex {
 public:
  HashIndex(std::span<const DuplicateCandidate> recordings, const Fingerprinter& fingerprinter, int thread_count) {
    for (const DuplicateCandidate& each : recordings)
      first_positions_.push_back(first_positions_.back() +
                                 (each.is_indexed ? fingerprinter.count_steps(each.features) : 0));
    if (!std::in_range<uint32_t>(first_positions_.back()))
      throw std::length_error("the test and strong recordings have 2^32 or more fingerprint steps");
    steps_ = FingerprintBuffer(first_positions_.back());
    parallel_for_each_index(recordings.size(), thread_count, [&](size_t i) {
      if (!recordings[i].is_indexed) return;
      fingerprinter.visit_hashes(recordings[i].features, [&](int64_t first_step, std::span<const StepHash> chunk) {
        steps_.store_chunk(first_positions_[i] + first_step, chunk);
      });
    });
    sort_positions();
    mark_rare_hashes();
  }

  [[nodiscard]] HashSpan get_hashes() const { return steps_.hashes; }
  [[nodiscard]] int64_t get_first_position(size_t recording) const { return first_positions_[recording]; }

  [[nodiscard]] FingerprintView get_fingerprint(size_t recording) const {
    return steps_.get_view().slice_steps(first_positions_[recording],
                                         first_positions_[recording + 1] - first_positions_[recording]);
  }

  [[nodiscard]] size_t find_recording(int64_t position) const {
    return std::ranges::upper_bound(first_positions_, position) - first_positions_.begin() - 1;
  }

  /// A common hash, such as that of silence, identifies nothing. Ignoring it bounds the work of each lookup.
  [[nodiscard]] bool is_rare(uint32_t hash) const {
    return (rare_hash_bitmap_[hash / kBucketSize] >> (hash % kBucketSize) & 1) != 0;
  }

  [[nodiscard]] std::span<const uint32_t> find_positions(uint32_t hash) const {
    const uint32_t start = bucket_starts_[hash / kBucketSize];
    const auto bucket = std::span(hash_remainders_).first(bucket_starts_[hash / kBucketSize + 1]).subspan(start);
    const auto matches = std::ranges::equal_range(bucket, hash % kBucketSize);
    return std::span(positions_).subspan(start + (matches.begin() - bucket.begin()), matches.size());
  }

  void prefetch_bucket(uint32_t hash) const {
    const uint32_t start = bucket_starts_[hash / kBucketSize];
    __builtin_prefetch(hash_remainders_.data() + start);
    __builtin_prefetch(positions_.data() + start);
  }

 private:
  static constexpr uint32_t kBucketSize = 64;  // in hash values
  static constexpr size_t kBucketCount = (size_t{1} << Fingerprinter::kBitCount) / kBucketSize;

  void sort_positions() {
    positions_.resize(steps_.hashes.size());
    std::ranges::iota(positions_, 0U);
    std::ranges::sort(positions_, {}, [&](uint32_t position) { return steps_.hashes[position]; });
    hash_remainders_.reserve(positions_.size());
    for (const uint32_t position : positions_) {
      ++bucket_starts_[steps_.hashes[position] / kBucketSize + 1];
      hash_remainders_.push_back(steps_.hashes[position] % kBucketSize);
    }
    std::inclusive_scan(bucket_starts_.begin(), bucket_starts_.end(), bucket_starts_.begin());
  }

  void mark_rare_hashes() {
    constexpr int64_t kMaxPositionCount = 32;
    for (const uint32_t hash : steps_.hashes) {
      if (std::ssize(find_positions(hash)) <= kMaxPositionCount)
        rare_hash_bitmap_[hash / kBucketSize] |= uint64_t{1} << (hash % kBucketSize);
    }
  }

  std::vector<int64_t> first_positions_{0};  // of each recording, and then the total
  FingerprintBuffer steps_;
  std::vector<uint32_t> positions_;       // in `steps_`, sorted by hash
  std::vector<uint8_t> hash_remainders_;  // of each of `positions_`, modulo `kBucketSize`
  std::vector<uint32_t> bucket_starts_ = std::vector<uint32_t>(kBucketCount + 1);
  std::vector<uint64_t> rare_hash_bitmap_ = std::vector<uint64_t>(kBucketCount);
};

constexpr int64_t kContextRadius = 16;  // in steps

/// Whether the hashes around `a[step_a]` resemble those around `b[step_b]`.
bool have_similar_context(HashSpan a, int64_t step_a, HashSpan b, int64_t step_b) {
  constexpr double kMaxContextErrorRate = 0.4;
  constexpr size_t kStride = 2;  // neighbouring hashes are correlated
  const int64_t before_count = std::min({kContextRadius, step_a, step_b});
  const int64_t count = before_count + std::min({kContextRadius, std::ssize(a) - step_a, std::ssize(b) - step_b});
  return compute_bit_error_rate(a.subspan(step_a - before_count, count), b.subspan(step_b - before_count, count),
                                kStride) < kMaxContextErrorRate;
}

/// Replaces `positions` with those whose hash is rare, and differs from `hash` in weak bits only.
/// Each loop prefetches for the next, since nearly every lookup misses the cache.
void find_similar_hashes(const HashIndex& index, const StepHash& hash, std::vector<uint32_t>& positions) {
  std::array<uint32_t, 1 << Fingerprinter::kWeakBitCount> probes;  // NOLINT(*-member-init)
  size_t probe_count = 0;
  for (uint32_t flips = hash.weak_bits;; flips = (flips - 1) & hash.weak_bits) {  // each subset of the weak bits
    probes[probe_count] = hash.bits ^ flips;
    probe_count += index.is_rare(hash.bits ^ flips) ? 1 : 0;
    if (flips == 0) break;
  }
  for (const uint32_t probe : std::span(probes).first(probe_count)) index.prefetch_bucket(probe);
  positions.clear();
  for (const uint32_t probe : std::span(probes).first(probe_count)) {
    for (const uint32_t position : index.find_positions(probe)) {
      positions.push_back(position);
      const uint32_t* const context = &index.get_hashes()[position];
      __builtin_prefetch(context - std::min<int64_t>(position, kContextRadius));
      __builtin_prefetch(context);
      __builtin_prefetch(context + std::min<int64_t>(std::ssize(index.get_hashes()) - position, kContextRadius - 2));
    }
  }
}

/// Appends, once each, the alignments at which a recording other than `own_index` has a hash of `chunk` in a similar
/// context. `chunk` starts at `first_step` of the query.
void propose_alignments(const HashIndex& index, std::span<const StepHash> chunk, int64_t first_step, size_t own_index,
                        std::vector<Alignment>& alignments) {
  const auto hashes = chunk | std::views::transform(&StepHash::bits) | std::ranges::to<std::vector>();
  // A copy matches at many steps of one diagonal, `position - step`. This cache of the accepted ones skips the repeats.
  std::array<int64_t, 1024> accepted_diagonals{};
  accepted_diagonals.fill(std::numeric_limits<int64_t>::min());
  const auto old_count = std::ssize(alignments);
  std::vector<uint32_t> positions;
  // Lookups in a large index dominate the time. Neighbouring hashes are correlated, so half of them find most copies.
  constexpr int64_t kMaxSmallIndexStepCount = 1 << 18;
  const int64_t stride = std::ssize(index.get_hashes()) > kMaxSmallIndexStepCount ? 2 : 1;
  for (int64_t step = 0; step < std::ssize(chunk); step += stride) {
    find_similar_hashes(index, chunk[step], positions);
    for (const int64_t position : positions) {
      const int64_t diagonal = position - step;
      int64_t& cached_diagonal = accepted_diagonals[static_cast<size_t>(diagonal) % accepted_diagonals.size()];
      if (cached_diagonal == diagonal || !have_similar_context(hashes, step, index.get_hashes(), position)) continue;
      cached_diagonal = diagonal;
      const size_t recording = index.find_recording(position);
      if (recording != own_index)
        alignments.push_back({recording, diagonal - index.get_first_position(recording) - first_step});
    }
  }
  const auto added = std::ranges::subrange(alignments.begin() + old_count, alignments.end());
  std::ranges::sort(added);
  alignments.erase(std::ranges::unique(added).begin(), alignments.end());
}

struct FingerprintMatch {
  Overlap overlap;
  double bit_error_rate;
};

/// The match if step 0 of `a` is step `offset` of `b`, unless the overlap is too short.
std::optional<FingerprintMatch> match_fingerprints(HashSpan a, HashSpan b, int64_t offset) {
  constexpr int64_t kMinStepCount = 16;
  constexpr double kMinOverlapShare = 0.8;  // of the shorter recording
  constexpr int64_t kMaxSampleCount = 512;
  const int64_t first_step = std::max<int64_t>(-offset, 0);
  const int64_t step_count = std::min(std::ssize(a), std::ssize(b) - offset) - first_step;
  const auto shorter_size = static_cast<double>(std::min(a.size(), b.size()));
  if (step_count < kMinStepCount || static_cast<double>(step_count) < kMinOverlapShare * shorter_size) return {};
  const double rate = compute_bit_error_rate(
      a.subspan(first_step, step_count), b.subspan(first_step + offset, step_count), step_count / kMaxSampleCount + 1);
  return FingerprintMatch{{first_step, first_step + offset, step_count}, rate};
}

/// The match with the lowest bit error rate within one step of `alignments`, which are all with the recording `b`.
std::optional<FingerprintMatch> find_best_match(HashSpan a, HashSpan b, std::span<const Alignment> alignments) {
  std::optional<FingerprintMatch> best;
  int64_t offset = std::numeric_limits<int64_t>::min();
  for (const Alignment& alignment : alignments) {
    for (offset = std::max(offset, alignment.offset - 1); offset <= alignment.offset + 1; ++offset) {
      const std::optional<FingerprintMatch> match = match_fingerprints(a, b, offset);
      if (match && (!best || match->bit_error_rate < best->bit_error_rate)) best = match;
    }
  }
  return best;
}

/// The indexed recordings that are near-duplicates of `recordings[query_index]`, in ascending order.
std::vector<size_t> find_duplicates_of(size_t query_index, std::span<const DuplicateCandidate> recordings,
                                       const HashIndex& index, const Fingerprinter& fingerprinter) {
  const DuplicateCandidate& query = recordings[query_index];
  FingerprintBuffer unindexed(query.is_indexed ? 0 : fingerprinter.count_steps(query.features));
  std::vector<Alignment> alignments;
  fingerprinter.visit_hashes(query.features, [&](int64_t first_step, std::span<const StepHash> chunk) {
    if (!query.is_indexed) unindexed.store_chunk(first_step, chunk);
    // For the popcount instruction, which every CPU with AVX2 has.
    cpu::run_vectorised([&] { propose_alignments(index, chunk, first_step, query_index, alignments); });
  });
  std::ranges::sort(alignments);

  const FingerprintView fingerprint = query.is_indexed ? index.get_fingerprint(query_index) : unindexed.get_view();
  const auto have_same_recording = [](const Alignment& a, const Alignment& b) { return a.recording == b.recording; };
  std::vector<size_t> duplicates;
  for (const std::span<const Alignment> group : alignments | std::views::chunk_by(have_same_recording)) {
    const size_t other = group.front().recording;
    const FingerprintView other_fingerprint = index.get_fingerprint(other);
    std::optional<FingerprintMatch> match;
    cpu::run_vectorised([&] { match = find_best_match(fingerprint.hashes, other_fingerprint.hashes, group); });
    if (!match || match->bit_error_rate >= fingerprinter.get_max_bit_error_rate()) continue;
    const Overlap& overlap = match->overlap;
    const FingerprintView a = fingerprint.slice_steps(overlap.first_step_a, overlap.step_count);
    const FingerprintView b = other_fingerprint.slice_steps(overlap.first_step_b, overlap.step_count);
    if (fingerprinter.have_similar_levels(a, b) && fingerprinter.have_same_background_and_events(a, b) &&
        fingerprinter.have_same_envelope(query.features, recordings[other].features, overlap, match->bit_error_rate))
      duplicates.push_back(other);
  }
  return duplicates;
}

}  // namespace

std::vector<std::vector<size_t>> find_near_duplicates(std::span<const DuplicateCandidate> recordings,
                                                      const Fingerprinter& fingerprinter, int thread_count) {
  const HashIndex index(recordings, fingerprinter, thread_count);
  std::vector<std::vector<size_t>> duplicates(recordings.size());
  parallel_for_each_index(recordings.size(), thread_count, [&](size_t i) {
    if (recordings[i].is_queried) duplicates[i] = find_duplicates_of(i, recordings, index, fingerprinter);
  });
  return duplicates;
}

}  // namespace sed
