#include "base/fiber.h"

#include <boost/context/fiber.hpp>

#include <utility>

namespace sed {

// `body` is declared last, so that it is destroyed, and its stack unwound, while `caller` is still valid.
struct Fiber::Contexts {
  boost::context::fiber caller, body;
};

Fiber::Fiber(std::function<void()> body, size_t stack_bytes) : contexts_(std::make_unique<Contexts>()) {
  contexts_->body = {std::allocator_arg, boost::context::fixedsize_stack(stack_bytes),
                     [this, contexts = contexts_.get(), body = std::move(body)](boost::context::fiber&& caller) {
                       contexts->caller = std::move(caller);
                       try {
                         body();
                       } catch (const std::exception&) {  // not `...`: Boost unwinds with its own exception type
                         error_ = std::current_exception();
                       }
                       return std::move(contexts->caller);
                     }};
}

Fiber::~Fiber() = default;

void Fiber::resume() {
  contexts_->body = std::move(contexts_->body).resume();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Fiber::suspend() { contexts_->caller = std::move(contexts_->caller).resume(); }

bool Fiber::is_finished() const { return !contexts_->body; }

}  // namespace sed
