#include "base/error.h"
#include "runtime/gpu.h"
#include "runtime/profile_range.h"

namespace sed {
namespace {

[[noreturn]] void throw_cuda_unavailable() {
  throw InputError("this build has no CUDA. Build with SED_ENV=cuda scripts/build");
}

}  // namespace

bool is_cuda_build() { return false; }

int get_gpu_count() { return 0; }

std::vector<std::string> list_gpu_uuids() { throw_cuda_unavailable(); }

at::Device set_current_gpu(int /*device_index*/) { throw_cuda_unavailable(); }

std::string describe_gpu(at::Device /*device*/) { throw_cuda_unavailable(); }

ProfileRange::ProfileRange(const char* /*name*/) {}

ProfileRange::~ProfileRange() = default;

double get_gpu_reserved_bytes(at::Device /*device*/) { throw_cuda_unavailable(); }

double get_gpu_free_bytes() { throw_cuda_unavailable(); }

}  // namespace sed
