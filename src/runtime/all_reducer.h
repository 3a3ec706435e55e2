#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace sed {

/// Replaces each tensor by its sum over the ranks, in one collective. Null if no all-reduce is needed.
using AllReducer = std::function<void(at::TensorList)>;

}  // namespace sed
