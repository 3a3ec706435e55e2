#include "distributed/process_group.h"

#include <ATen/ATen.h>

#include "support/support.h"

namespace sed {
namespace {

TEST(ProcessGroup, AllReduceRejectsOtherDtypesThanFp32AndFp64) {
  const Communicator world;
  const ProcessGroup group(world, {.all_reduce = [](at::TensorList) {}});
  EXPECT_THAT([&] { group.all_reduce(at::ones({2}, at::kBFloat16)); },
              testing::ThrowsMessage<c10::Error>(HasSubstr("expected tensors of dtype Float or Double, got BFloat16")));
}

}  // namespace
}  // namespace sed
