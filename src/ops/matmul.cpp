#include "ops/matmul.h"

#include "ops/dispatch.h"

namespace sed {

at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right) {
  return select_kernel(left, reference::multiply_matrices, cpu::multiply_matrices, reference::multiply_matrices)(left,
                                                                                                                 right);
}

}  // namespace sed
