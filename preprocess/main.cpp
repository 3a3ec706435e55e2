#include "command_line.h"
#include "load_commands.h"

int main(int argc, char** argv) {
  try {
    return sed::call_library_entry_point("sed_preprocess_main", argc, argv);
  } catch (const std::exception& error) {
    return sed::report_failure(error);
  }
}
