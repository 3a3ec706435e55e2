#include "inference/ensemble.h"

#include <ATen/ops/stack.h>

namespace sed {

at::Tensor compute_ensemble_mean(const std::vector<at::Tensor>& probabilities) {
  return at::stack(probabilities).mean(0);
}

at::Tensor predict_ensemble_scores(const std::vector<Network>& members, const at::Tensor& log_mel) {
  const at::Tensor device_log_mel = copy_to_device(log_mel, members.front().context().device);
  Tensors member_scores;
  member_scores.reserve(members.size());
  for (const Network& member : members)
    member_scores.push_back(member.predict_frame_scores(device_log_mel).to(at::kFloat));
  return compute_ensemble_mean(member_scores).cpu();
}

}  // namespace sed
