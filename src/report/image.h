#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sed {

enum class Palette : uint8_t {
  kBlueGreenYellow,  // dark blue through green to yellow
  kGrey,             // white to dark grey
  kRedOverlay,       // transparent to red, for overlaying on another image
};

/// Encodes `values` [frames, bins], each in [0, 1], as a base64 PNG. Time increases to the right, and the bin index
/// upwards.
std::string encode_png_base64(std::span<const float> values, int64_t bin_count, Palette palette);

}  // namespace sed
