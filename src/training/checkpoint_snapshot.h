#pragma once

#include "serialization/safetensors.h"

namespace sed {

/// Returns contiguous host copies of `tensors`, which must all be on one device. Uses one device-to-host transfer.
NamedTensors copy_to_host(const NamedTensors& tensors);

/// `tensors` must be contiguous and on the host. Single-threaded, so that it can run concurrently with training.
bool are_all_finite(const NamedTensors& tensors);

}  // namespace sed
