#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

#include "base/json.h"
#include "serialization/file_format.h"

namespace sed {

using NamedTensors = std::map<std::string, at::Tensor>;

/// The contents of a safetensors file. Metadata values must be strings, so structured values are stored as JSON text.
struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// Loads any safetensors file into CPU tensors. Throws CorruptFileError if its header and data are inconsistent.
TensorFile read_safetensors(const std::filesystem::path& path);

/// Loads a file written by `write_safetensors`, and validates its format name, version and checksum.
TensorFile read_safetensors(const std::filesystem::path& path, const FileFormat& format);

/// Throws CorruptFileError unless a file written by `write_safetensors` parses and matches its checksum.
void verify_safetensors(const std::filesystem::path& path);

/// Atomically writes `file`, adding the format name, version and checksum to its metadata. The output is deterministic.
void write_safetensors(const std::filesystem::path& path, const FileFormat& format, TensorFile file);

/// Returns `tensors` with `prefix` prepended to each name. The storage is shared.
NamedTensors add_name_prefix(const std::string& prefix, const NamedTensors& tensors);

/// Returns the tensors whose names start with `prefix`, with the prefix removed from the names.
NamedTensors extract_by_prefix(const std::string& prefix, const NamedTensors& tensors);

/// Copies into each of `target_tensors` the source tensor of the same name. A missing tensor or a shape mismatch throws
/// an InputError that names `source_name`.
void copy_tensors(const NamedTensors& source_tensors, const NamedTensors& target_tensors,
                  const std::string& source_name);

}  // namespace sed
