#include "serialization/safetensors.h"

#include <ATen/ops/empty.h>
#include <c10/util/safe_numerics.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/files.h"
#include "base/hash.h"
#include "base/io_retry.h"

namespace sed {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr uint64_t kMaxHeaderBytes = 10'000'000;  // about 80,000 tensors
constexpr size_t kMaxFileBytes = size_t{64} << 30;

struct DtypeEntry {
  std::string_view name;
  at::ScalarType type;
};
constexpr std::array<DtypeEntry, 6> kDtypes = {{{"F64", at::kDouble},
                                                {"F32", at::kFloat},
                                                {"F16", at::kHalf},
                                                {"BF16", at::kBFloat16},
                                                {"I64", at::kLong},
                                                {"U8", at::kByte}}};

std::string_view get_tensor_bytes(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.data_ptr()), tensor.nbytes()};
}

/// Hashes names, shapes, values and metadata, but not file offsets, which other safetensors writers may change.
std::string compute_checksum(const TensorFile& file) {
  uint64_t hash = 0;
  for (const auto& [key, value] : file.metadata) {
    if (key != "checksum") hash = hash_bytes(value, hash_bytes(key, hash));
  }
  for (const auto& [name, tensor] : file.tensors) {
    hash = hash_bytes(as_byte_view(std::span(tensor.sizes().data(), tensor.dim())), hash_bytes(name, hash));
    hash = hash_bytes(get_tensor_bytes(tensor), hash);
  }
  return to_hex(hash);
}

std::string get_metadata_value(const TensorFile& file, const std::string& key) {
  return file.metadata.contains(key) ? file.metadata.at(key) : "";
}

void verify_checksum(const TensorFile& file, const fs::path& path) {
  if (get_metadata_value(file, "checksum") == compute_checksum(file)) return;
  throw CorruptFileError(path, format_string("its checksum does not match (format version {:.20})",
                                             get_metadata_value(file, "format_version")));
}

/// Subtracts the tensor's size from `remaining_bytes`, so that overlapping tensors cannot allocate more than the file
/// size.
at::Tensor read_tensor(const Json& entry, const InputFile& input, size_t data_offset, uint64_t& remaining_bytes) {
  const auto* dtype = std::ranges::find(kDtypes, entry.at("dtype").get<std::string>(), &DtypeEntry::name);
  if (dtype == kDtypes.end()) throw std::runtime_error("unknown dtype " + entry.at("dtype").dump());
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  uint64_t byte_count = c10::elementSize(dtype->type);
  bool is_invalid_shape = false;
  for (const int64_t size : shape)
    is_invalid_shape |= size < 0 || c10::mul_overflows(byte_count, static_cast<uint64_t>(size), &byte_count);
  if (is_invalid_shape || begin > end || end > input.get_size() - data_offset || end - begin != byte_count ||
      byte_count > remaining_bytes) {
    throw std::runtime_error("it is truncated, or a tensor's shape does not match its data_offsets");
  }
  remaining_bytes -= byte_count;
  at::Tensor tensor = at::empty(shape, dtype->type);
  if (input.read_into(data_offset + begin, {static_cast<char*>(tensor.data_ptr()), byte_count}) != byte_count) {
    throw std::runtime_error("it was truncated while it was being read");
  }
  return tensor;
}

TensorFile parse_tensor_file(const InputFile& input) {
  uint64_t header_bytes = 0;
  const size_t header_offset =
      input.read_range(0, sizeof header_bytes).copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  if (header_bytes == 0 || header_bytes > std::min<uint64_t>(input.get_size() - header_offset, kMaxHeaderBytes)) {
    throw std::runtime_error("it does not start with a safetensors header");
  }
  const Json header = parse_json(input.read_range(header_offset, header_bytes));
  const size_t data_offset = header_offset + header_bytes;
  uint64_t remaining_bytes = input.get_size() - data_offset;
  TensorFile file;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      entry.get_to(file.metadata);
    } else {
      file.tensors[name] = read_tensor(entry, input, data_offset, remaining_bytes);
    }
  }
  return file;
}

}  // namespace

TensorFile read_safetensors(const fs::path& path) {
  return retry_io(path, [&] {
    const InputFile input(path, kMaxFileBytes);
    try {
      return parse_tensor_file(input);
    } catch (const fs::filesystem_error&) {
      throw;
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      throw CorruptFileError(path, error.what());
    }
  });
}

TensorFile read_safetensors(const fs::path& path, const FileFormat& format) {
  TensorFile file = read_safetensors(path);
  // The checksum is the same in every format version. Verify it first, so that a corrupt format name is reported as
  // such.
  if (file.metadata.contains("checksum") || get_metadata_value(file, "format") == format.name)
    verify_checksum(file, path);
  format.validate(path, get_metadata_value(file, "format"),
                  std::strtoll(get_metadata_value(file, "format_version").c_str(), nullptr, 10));
  return file;
}

void verify_safetensors(const fs::path& path) { verify_checksum(read_safetensors(path), path); }

void write_safetensors(const fs::path& path, const FileFormat& format, TensorFile file) {
  for (auto& [name, tensor] : file.tensors) tensor = tensor.detach().cpu().contiguous();
  file.metadata["format"] = format.name;
  file.metadata["format_version"] = std::to_string(format.version);
  file.metadata["checksum"] = compute_checksum(file);

  // Tensors are ordered by decreasing element size, which keeps every tensor aligned.
  Json header = {{"__metadata__", file.metadata}};
  std::vector<std::string_view> chunks(2);
  size_t offset = 0;
  for (const size_t element_size : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : file.tensors) {
      if (tensor.itemsize() != element_size) continue;
      const auto* dtype = std::ranges::find(kDtypes, tensor.scalar_type(), &DtypeEntry::type);
      TORCH_INTERNAL_ASSERT(dtype != kDtypes.end());
      header[name] = {{"dtype", dtype->name},
                      {"shape", tensor.sizes().vec()},
                      {"data_offsets", {offset, offset + tensor.nbytes()}}};
      offset += tensor.nbytes();
      chunks.push_back(get_tensor_bytes(tensor));
    }
  }
  std::string header_text = header.dump();
  header_text.append((8 - header_text.size() % 8) % 8, ' ');
  const uint64_t header_bytes = header_text.size();
  chunks[0] = as_byte_view(std::span(&header_bytes, 1));
  chunks[1] = header_text;
  write_file(path, chunks);
}

NamedTensors add_name_prefix(const std::string& prefix, const NamedTensors& tensors) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) renamed[prefix + name] = tensor;
  return renamed;
}

NamedTensors extract_by_prefix(const std::string& prefix, const NamedTensors& tensors) {
  NamedTensors extracted;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) extracted[name.substr(prefix.size())] = tensor;
  }
  return extracted;
}

void copy_tensors(const NamedTensors& source_tensors, const NamedTensors& target_tensors,
                  const std::string& source_name) {
  for (const auto& [name, target] : target_tensors) {
    const auto source = source_tensors.find(name);
    if (source == source_tensors.end() || source->second.sizes() != target.sizes()) {
      throw InputError("{} has no tensor '{}' of shape {}", source_name, name, Json(target.sizes().vec()).dump());
    }
    target.detach().copy_(source->second);
  }
}

}  // namespace sed
