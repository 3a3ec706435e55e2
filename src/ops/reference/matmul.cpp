#include "ops/matmul.h"

namespace sed::reference {

at::Tensor multiply_matrices(const at::Tensor& left, const at::Tensor& right) { return left.mm(right); }

}  // namespace sed::reference
