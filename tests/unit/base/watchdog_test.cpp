#include "base/watchdog.h"

#include "support/support.h"

namespace sed {
namespace {

void sleep_while_armed(Watchdog& watchdog) {
  const Watchdog::Guard guard = watchdog.arm();
  std::this_thread::sleep_for(std::chrono::minutes(1));
}

TEST(WatchdogDeathTest, ExitsWithMessageOnTimeoutOrReportedFault) {
  EXPECT_EXIT(sleep_while_armed(*std::make_unique<Watchdog>(0.2, "timed out")), testing::ExitedWithCode(1),
              "error: timed out");
  EXPECT_EXIT(sleep_while_armed(*std::make_unique<Watchdog>(600, "timed out", [] { return "link is down"; })),
              testing::ExitedWithCode(1), "error: link is down");
}

TEST(Watchdog, DoesNotExpireWhenResetOrDisarmed) {
  std::atomic<int> poll_count = 0;
  Watchdog watchdog(0.25, "timed out", [&] {
    watchdog.reset_timer();
    ++poll_count;
    return "";
  });
  {
    const Watchdog::Guard guard = watchdog.arm();
    ASSERT_TRUE(wait_until([&] { return poll_count > 5; }));
  }
  const int poll_count_at_disarm = poll_count;
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_LE(poll_count, poll_count_at_disarm + 1);
}

}  // namespace
}  // namespace sed
