#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "report/plot.h"

namespace sed {

struct PageTable {
  struct Row {
    std::vector<std::string> cells;
    bool is_highlighted = false;
  };

  std::string caption;
  std::vector<std::string> header;
  std::vector<Row> rows;
  bool is_collapsed = false;  // initially
};

struct Section {
  std::string title;
  std::string note;
  int columns = 2;  // column count of the plot grid
  std::vector<Plot> plots;
  std::vector<PageTable> tables;
};

/// A card at the top of the page that shows one run's main metric.
struct SummaryCard {
  std::string title, colour, metric_value, metric_name, detail;
};

/// A self-contained HTML page. Every string is escaped, so none can contain markup.
struct Page {
  std::string title;
  std::vector<SummaryCard> summary_cards;
  std::vector<Section> sections;  // sections without plots or tables are omitted
};

/// Returns true if `path` does not exist, or is a page that sed_dist generated and may therefore overwrite.
bool can_write_page(const std::filesystem::path& path);

/// Throws an InputError if `path` exists and is not a page that sed_dist generated.
void write_page(const std::filesystem::path& path, const Page& page);

}  // namespace sed
