#pragma once

#include <vector>

#include "report/page.h"
#include "report/run_summary.h"

namespace sed {

/// Builds the report of one run, or a comparison of several runs.
Page make_report_page(const std::vector<RunSummary>& runs);

}  // namespace sed
