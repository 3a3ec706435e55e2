#include "base/watchdog.h"

#include <condition_variable>
#include <mutex>

#include "base/error.h"

namespace sed {

Watchdog::Watchdog(double timeout_seconds, std::string timeout_message, std::function<std::string()> poll_error)
    : thread_([=, this, timeout_message = std::move(timeout_message),
               poll_error = std::move(poll_error)](const std::stop_token& stop_token) {
        constexpr std::chrono::duration<double> kPollInterval(0.1);
        std::mutex mutex;
        std::condition_variable_any stop_condition;
        std::unique_lock lock(mutex);
        while (!stop_condition.wait_for(lock, stop_token, kPollInterval, [&] { return stop_token.stop_requested(); })) {
          if (guard_count_ == 0) continue;
          if (const std::string error_message = poll_error ? poll_error() : ""; !error_message.empty())
            exit_with_error(error_message);
          if (++elapsed_ticks_ * kPollInterval.count() > timeout_seconds) exit_with_error(timeout_message);
        }
      }) {}

Watchdog::Guard Watchdog::arm() {
  reset_timer();
  ++guard_count_;
  return {this, [](Watchdog* watchdog) { --watchdog->guard_count_; }};
}

}  // namespace sed
