#pragma once

#include <functional>
#include <string_view>

namespace sed {

using ChunkVisitor = std::function<void(std::string_view chunk)>;

/// A sequence of bytes that need not fit in memory. Each call passes all of it to the visitor, in consecutive chunks.
using ChunkSource = std::function<void(const ChunkVisitor&)>;

}  // namespace sed
