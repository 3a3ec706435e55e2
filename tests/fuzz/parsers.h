#pragma once

#include <filesystem>

// Fuzz targets. Each accepts a file of arbitrary bytes and catches only InputError, so any other exception is a bug.
// libFuzzer calls them under sanitisers, and mutations_test.cpp calls them on seeded mutations.
namespace sed {

/// Parses `path` as strong labels, weak labels, durations and frame scores, and scores the labels and frame scores.
/// Returns true if any parser accepts the file.
bool try_parse_table(const std::filesystem::path& path);

/// Rewrites `path` with a valid checksum, so that the later validation is reached. Returns true if it loads as a model.
bool try_load_model(const std::filesystem::path& path);

/// Runs the parsers of audio/container.h, which accept any bytes, on each container in the file.
/// Throws std::logic_error if a result violates an invariant that the decoders rely on.
void check_container_invariants(const std::filesystem::path& path);

}  // namespace sed
