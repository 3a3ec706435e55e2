#include "base/fiber.h"

#include "support/support.h"

namespace sed {
namespace {

TEST(Fiber, AlternatesWithCallerAndPropagatesExceptions) {
  std::string execution_order;
  Fiber fiber(
      [&] {
        execution_order += 'a';
        fiber.suspend();
        execution_order += 'c';
        throw InputError("thrown in fiber");
      },
      1 << 18);
  fiber.resume();
  execution_order += 'b';
  EXPECT_FALSE(fiber.is_finished());
  EXPECT_EQ(capture_input_error([&] { fiber.resume(); }), "thrown in fiber");
  EXPECT_TRUE(fiber.is_finished());
  EXPECT_EQ(execution_order, "abc");
}

TEST(Fiber, DestructorUnwindsSuspendedStack) {
  std::weak_ptr<int> observer;
  {
    Fiber fiber(
        [&] {
          const auto resource = std::make_shared<int>();
          observer = resource;
          fiber.suspend();
          ADD_FAILURE() << "the fiber resumed after its destructor was called";
        },
        1 << 18);
    fiber.resume();
    EXPECT_FALSE(observer.expired());
  }
  EXPECT_TRUE(observer.expired());
}

}  // namespace
}  // namespace sed
