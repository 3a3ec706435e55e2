#pragma once

#include "experiment/stage_definition.h"

namespace sed {

/// Returns the stages that follow preprocessing, in execution order.
StageDefinitions get_stages();

}  // namespace sed
