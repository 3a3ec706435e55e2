#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/chunk_source.h"

namespace sed {

/// Returns the 64-bit XXH3 hash of the concatenation of `chunks`.
uint64_t hash_bytes(std::span<const std::string_view> chunks);
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);
uint64_t hash_chunks(const ChunkSource& source);

/// Formats `hash` as 16 hexadecimal digits.
std::string to_hex(uint64_t hash);

}  // namespace sed
