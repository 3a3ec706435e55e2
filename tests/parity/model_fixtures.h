#pragma once

#include <ATen/ATen.h>

#include "models/network.h"
#include "support/support.h"
#include "training/learner.h"
#include "training/mean_teacher.h"
#include "training/self_training.h"

// Networks, batches and learners that the parity tests share with the unit tests.
namespace sed {

inline ModelSpec make_ten_class_spec(const ModelSettings& model) {
  return {
      .features = {.bands = find_architecture(model.network).mel_bin_count}, .model = model, .classes = StringList(10)};
}

inline Network make_random_network(const ModelSpec& spec, int seed, const ExecutionContext& context = {}) {
  Network network(spec, context);
  network.parameter_store().init_xavier_uniform(RngKey(seed));
  return network;
}

/// Runs one forward and backward pass in training mode, and returns the parameter gradients as CPU tensors.
inline NamedTensors compute_test_gradients(const Network& network, const at::Tensor& x, double dropout_rate) {
  const GradientReducer gradients(network.parameter_store());
  const PerClipRng rng = PerClipRng::from_step_key(RngKey(3), 0, x.size(0), network.context().device);
  const Prediction prediction =
      network(x, {.global_batch = GlobalBatch{{}, x.size(0)}, .dropout = {dropout_rate, rng}});
  gradients.compute_gradients(prediction.frame_probabilities.sin().sum() + prediction.clip_probabilities.sin().sum(),
                              {}, {});
  return network.parameter_store().split_by_parameter(gradients.flat_gradients().cpu());
}

inline std::string get_network_test_name(const testing::TestParamInfo<std::string>& param_info) {
  return param_info.param;
}

inline StringList list_network_names() {
  StringList names;
  for (const Architecture& architecture : list_architectures()) names.emplace_back(architecture.name);
  return names;
}

inline Network make_uninitialised_network(const std::string& name = "efficientnet_b2") {
  return {{.model = {.network = name, .width = 16}, .classes = StringList(3)}, {}};
}

/// Returns a batch of two strongly labelled, one weakly labelled and two unlabelled clips.
inline Batch make_five_clip_batch(const at::Tensor& x, const at::Tensor& labels) {
  Batch batch{.global_counts = {2, 1, 2},
              .local_counts = {2, 1, 2},
              .log_mel = x,
              .frame_targets = labels,
              .frame_mask = labels.new_zeros(labels.sizes()),
              .clip_targets = labels.select(1, 0),
              .clip_mask = x.new_zeros({5, 10}),
              .other_clip_tag_prior = x.new_zeros({5, 10})};
  batch.frame_mask.slice(0, 0, 2).fill_(1);
  batch.clip_mask[2].fill_(1);
  return batch;
}

inline Learner make_stage_learner(int stage, Network student, const MuonSettings& muon = {}) {
  std::unique_ptr<Objective> objective;
  if (stage == 1) {
    objective = std::make_unique<MeanTeacher>(student, Stage1Settings{.ramp_epochs = 2, .ema_decay = 0.85}, 10);
  } else {
    objective = std::make_unique<SelfTraining>(Stage2Settings(), 0.7, Clips(), BatchLoader());
  }
  return {std::move(student), std::move(objective), ProcessGroup(), RngKey(0), muon};
}

}  // namespace sed
