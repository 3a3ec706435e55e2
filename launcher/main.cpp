#include "command_line.h"
#include "load_commands.h"

// Loading LibTorch and MPI takes longer than scoring all of DESED, so this executable contains only `score`, and loads
// the other commands from a shared library on demand.
int main(int argc, char** argv) {
  try {
    if (argc < 2 || std::string_view(argv[1]) != "score")
      return sed::call_library_entry_point("sed_dist_main", argc, argv);
    CLI::App app("", "sed_dist");
    sed::add_score_command(app);
    sed::parse_and_run(app, {argv + 1, argv + argc}, /*print_help=*/true);
    return 0;
  } catch (const std::exception& error) {
    return sed::report_failure(error);
  }
}
