#pragma once

#include <filesystem>

#include "models/network.h"

namespace sed {

/// Copies the state dict of `source` into `target`, which has the same architecture. In the classifier heads, copies
/// only the rows of classes that both networks have, matched by name.
void copy_pretrained_weights(const Network& source, const Network& target);

/// Loads an EfficientNet backbone from a safetensors file with timm's tensor names and one or three input channels.
void load_backbone(const std::filesystem::path& path, const Network& network);

}  // namespace sed
