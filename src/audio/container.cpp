#include "audio/container.h"

#include <boost/crc.hpp>

#include <array>
#include <bit>
#include <cctype>

namespace sed {
namespace {

constexpr size_t kScanBytes = size_t{1} << 16;

/// Returns the unsigned integer in the `size` bytes at `offset`, or 0 if they are not all there.
uint64_t parse_integer(std::string_view bytes, size_t offset, size_t size, std::endian order) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && offset + size <= bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[offset + (order == std::endian::big ? i : size - 1 - i)]);
  }
  return value;
}

/// A format whose file is a header followed by chunks, each with an identifier and a size.
struct ChunkFormat {
  std::string_view signature;
  size_t file_header_bytes;
  std::endian order;
  std::string_view sample_chunk_id = "data";
  size_t sample_prefix_bytes = 0;  // between the sample chunk's header and its first sample
  size_t id_bytes = 4;
  size_t size_bytes = 4;
  size_t alignment = 2;
  bool size_includes_header = false;
};

constexpr std::array kChunkFormats = {ChunkFormat{"RIFF", 12, std::endian::little},
                                      ChunkFormat{"RF64", 12, std::endian::little},
                                      ChunkFormat{"BW64", 12, std::endian::little},
                                      ChunkFormat{"RIFX", 12, std::endian::big},
                                      ChunkFormat{"FORM", 12, std::endian::big, "SSND", 8},
                                      ChunkFormat{"caff", 8, std::endian::big, "data", 4, 4, 8, 1},
                                      ChunkFormat{"riff", 40, std::endian::little, "data", 0, 16, 8, 8, true}};

struct Chunk {
  std::string id;  // the first four bytes of the identifier
  size_t body_offset;
  size_t body_bytes;
};

/// Returns nothing unless there is a chunk header with an alphanumeric identifier at `offset`.
std::optional<Chunk> read_chunk(const ByteStream& stream, const ChunkFormat& format, size_t offset) {
  const size_t header_bytes = format.id_bytes + format.size_bytes;
  const std::string header = stream.read_range(offset, header_bytes);
  const std::string id = header.substr(0, 4);
  const auto is_id_character = [](unsigned char c) { return std::isalnum(c) != 0 || c == ' ' || c == '_'; };
  if (header.size() < header_bytes || !std::ranges::all_of(id, is_id_character)) return std::nullopt;
  const uint64_t size = parse_integer(header, format.id_bytes, format.size_bytes, format.order);
  const size_t body_bytes = size - (format.size_includes_header ? std::min(size, header_bytes) : 0);
  return Chunk{id, offset + header_bytes, std::min<size_t>(body_bytes, INT64_MAX)};
}

size_t align_offset(size_t offset, const ChunkFormat& format) {
  return (offset + format.alignment - 1) / format.alignment * format.alignment;
}

bool is_all_zero(const ByteStream& stream) {
  for (size_t offset = 0; offset < stream.get_size(); offset += kScanBytes) {
    if (stream.read_range(offset, kScanBytes).find_first_not_of('\0') != std::string::npos) return false;
  }
  return true;
}

/// Whether the bytes after the stated end of the samples are more samples, as when a recorder lost power before it
/// updated the header. The alternatives are a chunk, a tag, zero padding, or a few stray bytes.
bool has_samples_after(const ByteStream& stream, const ChunkFormat& format, size_t end_offset) {
  constexpr size_t kMaxStrayBytes = 1024;
  if (stream.get_size() - end_offset <= kMaxStrayBytes) return false;
  for (const size_t offset : {end_offset, align_offset(end_offset, format)}) {  // some writers omit the padding
    if (skip_tags(stream, offset) > offset) return false;
    const std::optional<Chunk> chunk = read_chunk(stream, format, offset);
    if (!chunk) continue;
    const bool is_complete = chunk->body_offset + chunk->body_bytes <= stream.get_size();
    if (is_complete || chunk->id == "LIST" || chunk->id == format.signature) return false;
  }
  return !is_all_zero(stream.slice(end_offset));
}

/// Returns the offset of another file's header among the chunks from `offset` on, or else the size of `stream`.
size_t find_concatenated_file(const ByteStream& stream, const ChunkFormat& format, size_t offset) {
  while (const std::optional<Chunk> chunk = read_chunk(stream, format, offset)) {
    if (chunk->id == format.signature) return offset;
    offset = align_offset(chunk->body_offset + chunk->body_bytes, format);
  }
  return stream.get_size();
}

SampleChunk measure_sample_chunk(const ByteStream& stream, const ChunkFormat& format, const Chunk& chunk) {
  const size_t offset = std::min(chunk.body_offset + format.sample_prefix_bytes, stream.get_size());
  const size_t stated_bytes = chunk.body_bytes - std::min(chunk.body_bytes, format.sample_prefix_bytes);
  const size_t available_bytes = stream.get_size() - offset;
  if (stated_bytes <= available_bytes) {
    const bool is_understated = has_samples_after(stream, format, offset + stated_bytes);
    return {offset, stated_bytes, is_understated ? available_bytes : stated_bytes};
  }
  // A program that writes to a pipe states a size just under 2^31, 2^32 or 2^63.
  const size_t nominal_bytes = std::bit_ceil(stated_bytes);
  const bool is_placeholder = nominal_bytes >= size_t{1} << 31 && nominal_bytes - stated_bytes <= size_t{1} << 24;
  return {offset, is_placeholder ? std::nullopt : std::optional(stated_bytes), available_bytes};
}

ContainerLayout inspect_chunks(const ByteStream& stream, const ChunkFormat& format) {
  constexpr uint64_t kMp3FormatTag = 0x55;
  ContainerLayout layout{.byte_count = stream.get_size()};
  std::optional<size_t> rf64_sample_bytes;
  size_t offset = format.file_header_bytes;
  while (std::optional<Chunk> chunk = read_chunk(stream, format, offset)) {
    const auto read_field = [&](size_t field_offset, size_t size) {
      return parse_integer(stream.read_range(chunk->body_offset + field_offset, size), 0, size, format.order);
    };
    if (chunk->id == "fmt ") layout.needs_ffmpeg = read_field(0, 2) == kMp3FormatTag;
    if (chunk->id == "ds64") rf64_sample_bytes = std::min<size_t>(read_field(8, 8), INT64_MAX);
    if (chunk->id == format.sample_chunk_id) {
      if (chunk->body_bytes == UINT32_MAX) chunk->body_bytes = rf64_sample_bytes.value_or(UINT32_MAX);
      const SampleChunk samples = measure_sample_chunk(stream, format, *chunk);
      layout.sample_chunk = samples;
      layout.byte_count =
          find_concatenated_file(stream, format, align_offset(samples.offset + samples.actual_bytes, format));
      break;
    }
    offset = align_offset(chunk->body_offset + chunk->body_bytes, format);
  }
  return layout;
}

/// An AU header has the offset and the size of the samples.
ContainerLayout inspect_au(const ByteStream& stream, std::string_view prefix) {
  const Chunk chunk{.body_offset = parse_integer(prefix, 4, 4, std::endian::big),
                    .body_bytes = parse_integer(prefix, 8, 4, std::endian::big)};
  return {.byte_count = stream.get_size(),
          .sample_chunk = measure_sample_chunk(stream, {".snd", 0, std::endian::big}, chunk)};
}

struct OggPage {
  size_t byte_count;
  bool is_first, is_last;  // of its logical stream
  uint64_t sequence_number;
};

/// Returns nothing unless there is a complete page with a correct checksum at `offset`.
std::optional<OggPage> read_ogg_page(const ByteStream& stream, size_t offset) {
  constexpr size_t kHeaderBytes = 27;
  constexpr size_t kChecksumOffset = 22;
  const std::string header = stream.read_range(offset, kHeaderBytes + UINT8_MAX);
  if (header.size() < kHeaderBytes || !header.starts_with("OggS")) return std::nullopt;
  const size_t segment_count = static_cast<uint8_t>(header[kHeaderBytes - 1]);
  size_t byte_count = kHeaderBytes + segment_count;
  for (const unsigned char segment_bytes : header.substr(kHeaderBytes, segment_count)) byte_count += segment_bytes;
  std::string page = stream.read_range(offset, byte_count);
  if (page.size() < byte_count) return std::nullopt;
  page.replace(kChecksumOffset, 4, 4, '\0');
  if (boost::crc<32, 0x04c11db7, 0, 0, false, false>(page.data(), page.size()) !=
      parse_integer(header, kChecksumOffset, 4, std::endian::little)) {
    return std::nullopt;
  }
  return OggPage{byte_count, (header[5] & 2) != 0, (header[5] & 4) != 0,
                 parse_integer(header, 18, 4, std::endian::little)};
}

/// Returns the first offset of `signature` from `offset` on, or else the size of `stream`.
size_t find_signature(const ByteStream& stream, std::string_view signature, size_t offset) {
  for (; offset < stream.get_size(); offset += kScanBytes) {
    const size_t index = stream.read_range(offset, kScanBytes + signature.size() - 1).find(signature);
    if (index != std::string::npos) return offset + index;
  }
  return stream.get_size();
}

/// libsndfile reads one link whole if its pages are numbered consecutively: none is lost, and none is another stream's.
ContainerLayout inspect_ogg_link(const ByteStream& stream) {
  ContainerLayout layout;
  std::optional<OggPage> previous;
  size_t offset = 0;
  while (offset < stream.get_size()) {
    const std::optional<OggPage> page = read_ogg_page(stream, offset);
    if (page && page->is_first && previous && !previous->is_first) break;
    layout.is_truncated = !page && !(previous && previous->is_last);
    if (page && previous && page->sequence_number != previous->sequence_number + 1) layout.needs_ffmpeg = true;
    if (page) previous = page;
    offset = page ? offset + page->byte_count : find_signature(stream, "OggS", offset + 1);
  }
  layout.byte_count = offset;
  layout.needs_ffmpeg |= layout.is_truncated;
  return layout;
}

ContainerLayout inspect_flac(const ByteStream& stream, std::string_view prefix) {
  constexpr std::string_view kStreamInfoSize("\0\0\x22", 3);  // follows the signature and a type byte
  size_t end_offset = 0;
  do {
    end_offset = find_signature(stream, "fLaC", end_offset + 1);
  } while (end_offset < stream.get_size() && stream.read_range(end_offset + 5, 3) != kStreamInfoSize);
  const uint64_t field = parse_integer(prefix, kFlacFrameCountOffset, 5, std::endian::big);
  return {.byte_count = end_offset, .flac_frame_count = field % (uint64_t{1} << 36)};
}

/// Returns the size of the tag whose first 32 bytes are `header`, or 0 if it is not a tag.
size_t get_tag_bytes(std::string_view header) {
  if (header.starts_with("TAG")) return 128;
  if (header.starts_with("APETAGEX")) return 32 + parse_integer(header, 12, 4, std::endian::little);
  if (!header.starts_with("ID3") || header.size() < 10 || header[3] < 2 || header[3] > 4) return 0;
  size_t body_bytes = 0;
  for (const char digit : header.substr(6, 4)) body_bytes = body_bytes << 7 | (digit & 0x7f);
  const bool has_footer = (header[5] & 0x10) != 0;
  return body_bytes + (has_footer ? 20 : 10);
}

bool has_mpeg_sync(std::string_view prefix) { return parse_integer(prefix, 0, 2, std::endian::big) >= 0xffe0; }

/// Returns the size of the layer III frame that starts with `header`, or 0 if that is invalid or has a free bit rate.
size_t get_mp3_frame_bytes(std::string_view header) {
  constexpr std::array<size_t, 16> kMpeg1Kbps = {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0};
  constexpr std::array<size_t, 16> kMpeg2Kbps = {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0};
  constexpr std::array<size_t, 4> kMpeg1SampleRates = {44'100, 48'000, 32'000, 0};
  constexpr std::array<size_t, 4> kRateDivisors = {4, 0, 2, 1};  // by version: MPEG 2.5, reserved, 2 and 1
  const uint64_t bits = parse_integer(header, 0, 4, std::endian::big);
  const bool is_layer3 = (bits >> 17 & 3) == 1;
  const size_t divisor = kRateDivisors.at(bits >> 19 & 3);
  const size_t kbps = (divisor == 1 ? kMpeg1Kbps : kMpeg2Kbps).at(bits >> 12 & 15);
  const size_t mpeg1_rate = kMpeg1SampleRates.at(bits >> 10 & 3);
  if (!has_mpeg_sync(header) || !is_layer3 || divisor == 0 || kbps == 0 || mpeg1_rate == 0) return 0;
  const size_t sample_count = divisor == 1 ? 1152 : 576;
  const size_t padding_bytes = bits >> 9 & 1;
  return sample_count / 8 * kbps * 1000 / (mpeg1_rate / divisor) + padding_bytes;
}

}  // namespace

ContainerLayout inspect_container(const ByteStream& stream) {
  const std::string prefix = stream.read_range(0, 32);
  for (const ChunkFormat& format : kChunkFormats) {
    if (prefix.starts_with(format.signature)) return inspect_chunks(stream, format);
  }
  if (prefix.starts_with("OggS")) return inspect_ogg_link(stream);
  if (prefix.starts_with(".snd")) return inspect_au(stream, prefix);
  if (prefix.starts_with("fLaC")) return inspect_flac(stream, prefix);
  return {.byte_count = stream.get_size(), .needs_ffmpeg = has_mpeg_sync(prefix)};
}

size_t skip_tags(const ByteStream& stream, size_t offset) {
  while (const size_t tag_bytes = get_tag_bytes(stream.read_range(offset, 32))) offset += tag_bytes;
  return offset;
}

size_t find_mpeg_sync(const ByteStream& stream) {
  const std::string prefix = stream.read_range(0, kScanBytes);
  for (size_t offset = 0; offset < prefix.size(); ++offset) {
    if (has_mpeg_sync(std::string_view(prefix).substr(offset))) return offset;
  }
  return stream.get_size();
}

std::optional<int64_t> read_xing_frame_count(const ByteStream& stream) {
  const std::string frame = stream.read_range(0, 50);
  const size_t offset = std::min(frame.find("Xing"), frame.find("Info"));
  const bool has_count = offset != std::string::npos && parse_integer(frame, offset + 4, 4, std::endian::big) % 2 == 1;
  if (!has_count) return std::nullopt;
  return parse_integer(frame, offset + 8, 4, std::endian::big);
}

bool is_truncated_mp3_frame(const ByteStream& stream) {
  const size_t frame_bytes = get_mp3_frame_bytes(stream.read_range(0, 4));
  return stream.get_size() < frame_bytes && !stream.read_range(0, frame_bytes).contains("TAG");  // or "APETAGEX"
}

bool has_audio_signature(std::string_view prefix) {
  constexpr std::array kFileSignatures = {"fLaC", "OggS", "wvpk", "caff", ".snd", "MAC ", "#!AMR", "ID3\3", "ID3\4"};
  constexpr std::array kFormTypes = {"WAVE", "AIFF", "AIFC", "M4A "};  // at offset 8
  const auto starts_with_any = [](std::string_view bytes, const auto& candidates) {
    return std::ranges::any_of(candidates, [&](const char* candidate) { return bytes.starts_with(candidate); });
  };
  return prefix.size() >= 12 &&
         (starts_with_any(prefix, kFileSignatures) || starts_with_any(prefix.substr(8), kFormTypes));
}

}  // namespace sed
