#include "report/page.h"

#include <inja/inja.hpp>

#include "base/files.h"
#include "base/version.h"
#include "report/page_template.h"

namespace sed {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(PageTable::Row, cells, is_highlighted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(PageTable, caption, header, rows, is_collapsed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Plot, title, width, height, elements)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Section, title, note, columns, plots, tables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(SummaryCard, title, colour, metric_value, metric_name, detail)

bool can_write_page(const fs::path& path) {
  constexpr std::string_view kGeneratorTag = R"(<meta name="generator" content="sed_dist )";
  return !path_exists(path) || read_file_prefix(path, 1000).contains(kGeneratorTag);
}

void write_page(const fs::path& path, const Page& page) {
  std::vector<Section> sections = page.sections;
  std::erase_if(sections, [](const Section& section) { return section.plots.empty() && section.tables.empty(); });
  inja::Environment environment;
  environment.set_html_autoescape(true);
  remove_stale_temporary_files(fs::absolute(path).parent_path());
  write_output(path,
               environment.render(kPageTemplate, {{"title", page.title},
                                                  {"version", kVersion},
                                                  {"summary_cards", page.summary_cards},
                                                  {"sections", sections}}),
               can_write_page);
}

}  // namespace sed
