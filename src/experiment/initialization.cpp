#include "experiment/initialization.h"

#include <algorithm>

#include "base/text.h"
#include "config/schema.h"
#include "experiment/manifest.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "telemetry/log.h"
#include "training/checkpoints.h"

namespace sed {
namespace {

void apply_model_config(Settings& settings, const FeatureSettings& features, ModelSettings model,
                        const std::vector<std::string>& overrides) {
  const Json requested_fields = get_all_fields(settings);
  model.dropout = settings.model.dropout;
  model.mask_by_tags = settings.model.mask_by_tags;
  settings.features = features;
  settings.model = std::move(model);
  const Json applied_fields = get_all_fields(settings);
  for (const std::string_view assignment : overrides) {
    const std::string key(trim(assignment.substr(0, assignment.find('='))));
    if (requested_fields.at(key) == applied_fields.at(key)) continue;
    throw InputError("--set: {} is {}, but the model in stage1.init has {}. Remove this override", key,
                     requested_fields.at(key).dump(), applied_fields.at(key).dump());
  }
}

}  // namespace

// Once a checkpoint exists, the pretrained files are no longer read, so they may be changed or deleted.
void apply_pretrained_config(Settings& settings, const std::vector<std::string>& overrides,
                             const RunDirectory& run_directory) {
  const std::optional<Settings> manifest_settings =
      CheckpointManager(run_directory.get_stage1_directory()).has_checkpoint() ? read_manifest_settings(run_directory)
                                                                               : std::nullopt;
  if (!settings.stage1.init.empty() && manifest_settings && !manifest_settings->stage1.init.empty()) {
    apply_model_config(settings, manifest_settings->features, manifest_settings->model, overrides);
  } else if (!settings.stage1.init.empty()) {
    const ModelSpec spec = load_model(resolve_model_path(settings.stage1.init), {}).front().spec();
    apply_model_config(settings, spec.features, spec.model, overrides);
  } else if (!settings.stage1.backbone.empty() && !manifest_settings) {
    load_backbone(settings.stage1.backbone,
                  Network({.features = settings.features, .model = settings.model, .classes = {""}}, {}));
  }
}

void initialise_student(const Network& student, const Settings& settings) {
  student.parameter_store().init_xavier_uniform(RngKey(settings.seed) / "weights");
  if (!settings.stage1.init.empty()) {
    const Network pretrained =
        std::move(load_model(resolve_model_path(settings.stage1.init), student.context()).front());
    const auto is_pretrained_class = [&](const std::string& label) {
      return std::ranges::binary_search(pretrained.spec().classes, label);
    };
    log::info("Starting from {}, which was trained on {} of these {} classes", settings.stage1.init,
              std::ranges::count_if(student.spec().classes, is_pretrained_class), student.spec().classes.size());
    copy_pretrained_weights(pretrained, student);
  } else if (!settings.stage1.backbone.empty()) {
    log::info("Starting from the backbone in {}", settings.stage1.backbone);
    load_backbone(settings.stage1.backbone, student);
  } else if (!extract_by_prefix("backbone.", student.parameter_store().state_dict()).empty()) {
    log::info("The backbone starts from random weights. For pretrained weights, set stage1.backbone to a file");
  }
}

}  // namespace sed
