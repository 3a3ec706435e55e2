#pragma once

#include "base/table.h"

namespace sed {

/// Whether `cells`, a line that was split at `delimiter`, have the times of an event in any layout without a header.
bool is_event_row(Table::Cells cells, char delimiter);

}  // namespace sed
