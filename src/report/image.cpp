#include "report/image.h"

#include <png.h>
#include <simdutf.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace sed {
namespace {

constexpr int kLevelCount = 64;

/// The RGBA colours of a gradient, at equal intervals.
using ColourStops = std::array<std::array<float, 4>, 4>;

/// Indexed by `Palette`.
constexpr std::array<ColourStops, 3> kPaletteStops = {{
    {{{14, 14, 48, 255}, {44, 88, 146, 255}, {52, 178, 128, 255}, {254, 238, 90, 255}}},
    {{{255, 255, 255, 255}, {205, 208, 213, 255}, {125, 130, 138, 255}, {25, 28, 34, 255}}},
    {{{255, 214, 64, 0}, {255, 184, 28, 110}, {246, 112, 20, 160}, {214, 24, 36, 190}}},
}};

std::vector<uint8_t> make_colour_map(const ColourStops& stops) {
  std::vector<uint8_t> colour_map;
  for (int level = 0; level < kLevelCount; ++level) {
    const float position = 3.0F * static_cast<float>(level) / (kLevelCount - 1);
    const int stop_index = std::min(static_cast<int>(position), 2);
    for (int channel = 0; channel < 4; ++channel) {
      colour_map.push_back(
          static_cast<uint8_t>(std::lerp(stops.at(stop_index).at(channel), stops.at(stop_index + 1).at(channel),
                                         position - static_cast<float>(stop_index))));
    }
  }
  return colour_map;
}

}  // namespace

std::string encode_png_base64(std::span<const float> values, int64_t bin_count, Palette palette) {
  const int64_t frame_count = std::ssize(values) / bin_count;
  std::vector<uint8_t> pixels;
  pixels.reserve(values.size());
  for (int64_t bin = bin_count - 1; bin >= 0; --bin) {
    for (int64_t frame = 0; frame < frame_count; ++frame) {
      pixels.push_back(std::lround(std::clamp(values[frame * bin_count + bin], 0.0F, 1.0F) * (kLevelCount - 1)));
    }
  }
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(frame_count),
                  .height = static_cast<png_uint_32>(bin_count),
                  .format = PNG_FORMAT_RGBA_COLORMAP,
                  .colormap_entries = kLevelCount};
  png_alloc_size_t byte_count = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(byte_count, '\0');
  const std::vector<uint8_t> colour_map = make_colour_map(kPaletteStops.at(static_cast<size_t>(palette)));
  if (png_image_write_to_memory(&image, png.data(), &byte_count, 0, pixels.data(), 0, colour_map.data()) == 0) {
    throw std::runtime_error(image.message);
  }
  std::string base64(simdutf::base64_length_from_binary(byte_count), '\0');
  simdutf::binary_to_base64(png.data(), byte_count, base64.data());
  return base64;
}

}  // namespace sed
