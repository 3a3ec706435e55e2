#pragma once

#include <ATen/core/Tensor.h>

namespace sed {

/// Returns left × right for matrices of the size of a layer's weights. Not differentiable.
at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right);

namespace reference {
/// Also used on GPUs, where it calls cuBLAS.
at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right);
}  // namespace reference

namespace cpu {
/// Exists because LibTorch's BLAS takes a slow, generic code path on AMD CPUs.
at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right);
}  // namespace cpu

}  // namespace sed
