#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "audio/clip_reader.h"
#include "features/log_mel.h"
#include "models/network.h"
#include "postprocess/event_decoder.h"

namespace sed {

/// Streaming event detection in constant memory. A batch may contain clips of several recordings.
class Detector {
 public:
  /// Receives final events and scores in time order. `is_last` is true only after the whole recording was read without
  /// an error.
  using ResultCallback = std::function<void(const DecodedChunk&, bool is_last)>;

  /// A division of the intra-op threads among workers. The default has no workers: the calling thread scores.
  struct ThreadPartition {
    size_t worker_count = 0;
    int threads_per_worker = 0;  // 0 keeps the thread's count
  };

  /// Each worker of `partition` scores one batch while the caller continues to read. With a GPU, workers compute only
  /// the features, because streams, CUDA graphs and cuDNN plans are thread-local. `threshold` overrides every class's
  /// threshold.
  Detector(const std::vector<Network>& members, ThreadPartition partition, std::optional<double> threshold = {});

  /// Divides `thread_count` threads among as many workers as the memory for `member`'s activations allows.
  static ThreadPartition partition_threads(const Network& member, int thread_count);

  [[nodiscard]] const ModelSpec& spec() const { return spec_; }

  /// Reads `reader` to its end and queues its clips. If `is_live`, each clip is scored at once, without batching.
  void add_recording(ClipReader& reader, ResultCallback callback, bool is_live);

  /// Scores all pending clips and invokes their callbacks.
  void flush();

 private:
  struct RecordingState {
    EventDecoder decoder;
    ResultCallback callback;
  };

  struct PendingClip {
    std::shared_ptr<RecordingState> recording;
    std::vector<float> samples;      // empty: marks the end of the recording
    double duration_seconds;         // of the audio read so far
    std::vector<Interval> silences;  // relative to the clip: digital silence and gaps, where every score is 0
  };

  struct PendingBatch {
    std::vector<PendingClip> pending_clips;
    std::future<at::Tensor> result;  // the scores, or for a GPU the features
  };

  [[nodiscard]] int64_t get_batch_size() const { return members_.front().context().get_inference_batch_size(); }
  [[nodiscard]] bool is_on_gpu() const { return members_.front().context().is_gpu; }
  [[nodiscard]] at::Tensor compute_features(std::span<const PendingClip> pending_clips) const;
  [[nodiscard]] at::Tensor compute_scores(const at::Tensor& features) const;
  [[nodiscard]] std::vector<Interval> find_silences(std::span<const float> clip, int64_t clip_index,
                                                    const ClipReader& reader) const;
  void start_batch();
  void finish_oldest_batch();

  const std::vector<Network>& members_;
  ModelSpec spec_;
  LogMel log_mel_;
  std::vector<PendingClip> pending_clips_;
  int64_t pending_clip_count_ = 0;
  ThreadPartition partition_;
  std::deque<PendingBatch> pending_batches_;  // declared last: its threads must end before other members are destroyed
};

}  // namespace sed
