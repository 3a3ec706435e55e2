#include "base/format.h"

namespace sed {

std::string vformat_string(std::string_view format, std::format_args args) { return std::vformat(format, args); }

}  // namespace sed
