#include "models/pretrained.h"

#include "metrics/ground_truth.h"

namespace sed {

void copy_pretrained_weights(const Network& source, const Network& target) {
  const NamedTensors source_state = source.parameter_store().state_dict();
  const std::vector<std::string>& source_classes = source.spec().classes;
  for (const auto& [name, tensor] : target.parameter_store().state_dict()) {
    if (!name.starts_with("frame_head.") && !name.starts_with("attention_head.")) {
      tensor.copy_(source_state.at(name));
      continue;
    }
    for (int64_t row = 0; row < tensor.size(0); ++row) {
      const int64_t source_row = find_class_index(target.spec().classes[row], source_classes);
      if (source_row < std::ssize(source_classes)) tensor[row].copy_(source_state.at(name)[source_row]);
    }
  }
}

void load_backbone(const std::filesystem::path& path, const Network& network) {
  NamedTensors backbone = extract_by_prefix("backbone.", network.parameter_store().state_dict());
  if (backbone.empty()) {
    throw InputError("stage1.backbone names {}, but only efficientnet_b2 has a backbone, and model.network is {}",
                     path.string(), network.spec().model.network);
  }
  std::erase_if(backbone, [](const auto& entry) { return entry.first.ends_with("num_batches_tracked"); });
  NamedTensors file_tensors = read_safetensors(path).tensors;
  // A greyscale input is an RGB image with three equal channels, so the stem's weights are summed over input channels.
  if (const auto stem = file_tensors.find("conv_stem.weight"); stem != file_tensors.end() && stem->second.dim() == 4) {
    stem->second = stem->second.sum(1, /*keepdim=*/true, at::kDouble);
  }
  copy_tensors(file_tensors, backbone, format_string("{} is not timm's efficientnet_b2: it", path.string()));
  for (const auto& [name, tensor] : backbone) {
    if (!tensor.isfinite().all().item<bool>()) throw CorruptFileError(path, format_string("'{}' is not finite", name));
  }
}

}  // namespace sed
