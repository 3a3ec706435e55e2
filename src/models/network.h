#pragma once

#include <map>
#include <memory>

#include "models/heads.h"
#include "models/input_normaliser.h"
#include "models/model_spec.h"
#include "models/registry.h"
#include "runtime/cuda_graph_runner.h"
#include "runtime/execution_context.h"

namespace sed {

/// The input normalisation, encoder, sequence model and heads of one `Architecture`, with their parameters.
class Network {
 public:
  /// The weight matrices are zero until `parameter_store()` is initialised or loaded.
  Network(ModelSpec spec, ExecutionContext context);

  /// Returns a deep copy, with its own parameters and buffers.
  [[nodiscard]] Network clone() const;
  Network(Network&&) = default;
  Network& operator=(Network&&) = default;
  ~Network() = default;

  /// Runs the forward pass. `log_mel` is [batch, frames, mel_bins], in decibels and not yet normalised.
  [[nodiscard]] Prediction forward(const at::Tensor& log_mel, const ForwardContext& forward_context) const;
  Prediction operator()(const at::Tensor& log_mel, const ForwardContext& forward_context) const {
    return forward(log_mel, forward_context);
  }

  /// Returns the frame probabilities of `prediction`, multiplied by its clip probabilities if `model.mask_by_tags` is
  /// set.
  [[nodiscard]] at::Tensor compute_frame_scores(const Prediction& prediction) const;

  /// Returns frame scores [batch, output_frames, classes] for `log_mel` [batch, input_frames, mel_bins], in inference
  /// mode with autograd disabled. `log_mel` must be on the network's device.
  [[nodiscard]] at::Tensor predict_frame_scores(const at::Tensor& log_mel, const DropoutOptions& dropout = {},
                                                InferencePrecision precision = InferencePrecision::kDefault) const;

  /// The number of blocks for which a forward pass calls `ForwardContext::block_hook`.
  [[nodiscard]] size_t block_count() const { return encoder_->block_count(); }

  [[nodiscard]] const ModelSpec& spec() const { return spec_; }
  [[nodiscard]] const ExecutionContext& context() const { return context_; }
  [[nodiscard]] const ParameterStore& parameter_store() const { return parameter_store_; }

 private:
  /// Runs the encoder in the activations' dtype. Returns [batch, output_frames, channels] in the parameters' dtype.
  [[nodiscard]] at::Tensor encode(at::Tensor features, const ForwardContext& forward_context) const;

  ModelSpec spec_;
  ExecutionContext context_;
  ParameterStore parameter_store_;
  const Architecture* architecture_;
  InputNormaliser normaliser_;
  std::unique_ptr<Encoder> encoder_;
  SequenceModel sequence_model_;
  Heads heads_;
  mutable std::map<InferencePrecision, CudaGraphRunner> inference_graphs_;
};

}  // namespace sed
