#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/format.h"

namespace sed {

uint64_t hash_chunks(const ChunkSource& source) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  source([&](std::string_view chunk) { XXH3_64bits_update(&state, chunk.data(), chunk.size()); });
  return XXH3_64bits_digest(&state);
}

uint64_t hash_bytes(std::span<const std::string_view> chunks) {
  return hash_chunks([&](const ChunkVisitor& visit) { std::ranges::for_each(chunks, visit); });
}

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string to_hex(uint64_t hash) { return format_string("{:016x}", hash); }

}  // namespace sed
