#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ops/batch_norm.h"
#include "ops/dropout.h"

namespace sed {

/// Selects the dtype of the activations in inference.
enum class InferencePrecision : uint8_t {
  kDefault,   // bf16 or not, as the ExecutionContext specifies for inference
  kTraining,  // the dtype of a training step; used for per-epoch evaluation
};

/// The state that a forward pass needs besides parameters and input. The default value selects inference mode.
struct ForwardContext {
  std::optional<GlobalBatch> global_batch;  // if set, batch norm uses the global batch's statistics (training mode)
  DropoutOptions dropout;
  InferencePrecision inference_precision = InferencePrecision::kDefault;

  /// If set, receives the output [batch, channels, frames, bins] of each encoder block, and returns its replacement.
  std::function<at::Tensor(size_t block_index, const at::Tensor& output)> block_hook;

  [[nodiscard]] at::Tensor apply_block_hook(size_t block_index, const at::Tensor& output) const {
    return block_hook ? block_hook(block_index, output) : output;
  }

  /// Returns `dropout` with its RNG key specialised to `layer_name`, so that each layer has an independent mask.
  [[nodiscard]] DropoutOptions get_layer_dropout(const std::string& layer_name) const {
    return {dropout.rate, {dropout.rng.clip_keys, dropout.rng.layer_key / layer_name}};
  }

  /// Returns a copy of this context whose batch-norm statistics are summed by `all_reduce`.
  [[nodiscard]] ForwardContext with_all_reducer(const AllReducer& all_reduce) const {
    return {global_batch ? std::optional(GlobalBatch{all_reduce, global_batch->clip_count}) : std::nullopt, dropout,
            inference_precision, block_hook};
  }
};

}  // namespace sed
