#include "runtime/dispatch_options.h"

#include <utility>

namespace sed {
namespace {

thread_local DispatchOptions current_dispatch_options;

}  // namespace

void FallbackLog::add_entry(std::string entry) {
  const std::scoped_lock lock(mutex_);
  entries_.insert(std::move(entry));
}

std::set<std::string> FallbackLog::take_entries() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(entries_, {});
}

const DispatchOptions& get_dispatch_options() { return current_dispatch_options; }

DispatchGuard::DispatchGuard(DispatchOptions options)
    : previous_options_(std::exchange(current_dispatch_options, std::move(options))) {}

DispatchGuard::~DispatchGuard() { current_dispatch_options = std::move(previous_options_); }

}  // namespace sed
