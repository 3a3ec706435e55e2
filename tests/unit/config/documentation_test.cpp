#include "config/documentation.h"

#include "config/schema.h"
#include "support/support.h"

namespace sed {
namespace {

TEST(KeyDocumentation, SettingsPageIsUpToDate) {
  const std::string page = read_file_bytes(get_source_directory() / "docs/settings.md");
  EXPECT_EQ(page, regenerate_key_tables(page)) << "Build the target update_settings_page";
}

TEST(KeyDocumentation, ReplacesOnlyTextBetweenMarkers) {
  const std::string begin = "before\n<!-- BEGIN KEYS: generated from src/config/settings.h -->\n";
  const std::string end = "<!-- END KEYS -->\nafter\n";
  EXPECT_THAT(regenerate_key_tables(begin + "outdated row\n" + end),
              AllOf(testing::StartsWith(begin), testing::EndsWith(end), Not(HasSubstr("outdated row")),
                    HasSubstr("| `model.dropout` | `0.5` | 0 to 0.95 | The dropout probability. |\n")));
  for (const std::string& page : {begin, end, end + begin})
    EXPECT_THAT(capture_input_error([&] { regenerate_key_tables(page); }), HasSubstr("must have these two lines"));
}

TEST(KeyDocumentation, PipelineCommandHelpListsEveryKey) {
  const std::string help = run_checked(make_program_command("sed_dist") + StringList{"run", "--help"}).stdout_text;
  const Json defaults = get_all_fields({});
  for (const auto& [key, value] : defaults.items()) EXPECT_THAT(help, HasSubstr(format_string("\n  {}=", key)));
  EXPECT_THAT(help, testing::ContainsRegex(R"(stage1\.epochs=200 +The number of epochs\. \(1 to 10000\))"));
  EXPECT_THAT(help, AllOf(HasSubstr("A directory in DESED's layout. Same as --data."), Not(HasSubstr("]("))));
  EXPECT_THAT(run_checked(make_program_command("sed_dist") + StringList{"--help"}).stdout_text,
              Not(HasSubstr("model.dropout")));
}

}  // namespace
}  // namespace sed
