#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>

namespace sed {

/// A stackful coroutine: a function with its own stack that runs on the caller's thread and can suspend at any call
/// depth.
class Fiber {
 public:
  /// `body` starts at the first call to `resume`.
  Fiber(std::function<void()> body, size_t stack_bytes);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Unwinds the stack of a suspended body.
  ~Fiber();

  /// Runs the body until it suspends or returns. Rethrows any exception that the body throws.
  void resume();

  /// Returns control to the caller of `resume`. Call it only from inside the body.
  void suspend();

  /// Whether the body has returned or thrown. Call it only from outside the body.
  [[nodiscard]] bool is_finished() const;

 private:
  struct Contexts;

  std::exception_ptr error_;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace sed
