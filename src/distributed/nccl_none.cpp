#include "distributed/nccl.h"

namespace sed {

NcclBackend init_nccl_backend(const Communicator& /*world*/, at::Device /*device*/, bool /*is_any_gpu_shared*/) {
  throw InputError("this build has no NCCL. Build with SED_ENV=cuda scripts/build");
}

}  // namespace sed
