#pragma once

#include "models/network.h"

namespace sed::onnx {

/// Returns a serialised ONNX model that computes the same frame scores as `Detector` for a waveform of any length.
/// `members` must be in fp64.
std::string export_model(const std::vector<Network>& members);

}  // namespace sed::onnx
