#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "parsers.h"

/// The libFuzzer entry point. $SED_FUZZ_TARGET is "tables" (the default), "models" or "containers".
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto path = std::filesystem::temp_directory_path() / ("sed-fuzz-" + std::to_string(::getpid()));
  std::ofstream(path).write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  const char* variable = std::getenv("SED_FUZZ_TARGET");
  const std::string_view target = variable != nullptr ? variable : "tables";
  if (target == "containers") {
    sed::check_container_invariants(path);
  } else {
    (target == "models" ? sed::try_load_model : sed::try_parse_table)(path);
  }
  std::filesystem::remove(path);
  return 0;
}
