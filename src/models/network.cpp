#include "models/network.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

namespace sed {

Network::Network(ModelSpec spec, ExecutionContext context)
    : spec_(std::move(spec)),
      context_(std::move(context)),
      architecture_(&find_architecture(spec_.model, spec_.features)),
      normaliser_(spec_, context_.get_parameter_options()),
      encoder_(architecture_->make_encoder(ParameterScope(parameter_store_), spec_.model)),
      sequence_model_(ParameterScope(parameter_store_), architecture_->sequence_model, encoder_->channel_count(),
                      spec_.model),
      heads_(ParameterScope(parameter_store_), sequence_model_.channel_count(), std::ssize(spec_.classes)) {
  parameter_store_.allocate(context_.get_parameter_options());
}

Network Network::clone() const {
  Network copy(spec_, context_);
  copy_tensors(parameter_store_.state_dict(), copy.parameter_store_.state_dict(), "the network");
  return copy;
}

Prediction Network::forward(const at::Tensor& log_mel, const ForwardContext& forward_context) const {
  const DispatchGuard dispatch_guard(context_.dispatch_options);
  at::Tensor x = normaliser_(log_mel.to(context_.get_parameter_options()));
  x = encode(std::move(x), forward_context);
  x = sequence_model_(std::move(x));
  return heads_(x, forward_context);
}

at::Tensor Network::encode(at::Tensor features, const ForwardContext& forward_context) const {
  const bool uses_training_precision =
      forward_context.global_batch || forward_context.inference_precision == InferencePrecision::kTraining;
  features = features.to(context_.get_activation_dtype(uses_training_precision));
  return encoder_->forward(features, forward_context).to(context_.get_parameter_options());
}

at::Tensor Network::compute_frame_scores(const Prediction& prediction) const {
  return spec_.model.mask_by_tags ? prediction.frame_probabilities * prediction.clip_probabilities.unsqueeze(1)
                                  : prediction.frame_probabilities;
}

at::Tensor Network::predict_frame_scores(const at::Tensor& log_mel, const DropoutOptions& dropout,
                                         InferencePrecision precision) const {
  const auto predict_chunk = [this, precision](const at::Tensor& chunk, const DropoutOptions& chunk_dropout) {
    const at::NoGradGuard no_grad;
    return compute_frame_scores(forward(chunk, {.dropout = chunk_dropout, .inference_precision = precision}));
  };
  if (context_.uses_cuda_graphs && dropout.rate == 0)
    return inference_graphs_[precision](
        {log_mel}, [&](const Tensors& graph_inputs) { return predict_chunk(graph_inputs[0], {}); });

  // Clips are independent in inference. If the batch divides evenly among the threads, each thread runs the whole
  // network on its own chunks, with no synchronisation between operators.
  const int64_t batch_size = log_mel.size(0);
  constexpr int64_t kMaxChunkSize = 6;  // larger chunks use more memory and are no faster
  const int64_t thread_count = at::get_num_threads();
  const int64_t chunk_count = !context_.is_gpu && batch_size % thread_count == 0
                                  ? thread_count * ((batch_size / thread_count - 1) / kMaxChunkSize + 1)
                                  : 1;
  std::vector<at::Tensor> scores(chunk_count);
  at::parallel_for(0, chunk_count, 1, [&](int64_t begin_index, int64_t end_index) {
    for (int64_t chunk_index = begin_index; chunk_index < end_index; ++chunk_index) {
      const auto slice_chunk = [&](const at::Tensor& tensor) {
        return tensor.defined() ? tensor.slice(0, chunk_index * batch_size / chunk_count,
                                               (chunk_index + 1) * batch_size / chunk_count)
                                : tensor;
      };
      scores[chunk_index] = predict_chunk(slice_chunk(log_mel),
                                          {dropout.rate, {slice_chunk(dropout.rng.clip_keys), dropout.rng.layer_key}});
    }
  });
  return at::cat(scores);
}

}  // namespace sed
