#pragma once

#include <string>
#include <string_view>

// The user documentation of the configuration keys, generated from their declarations.
namespace sed {

/// Returns the list of keys for --help, as plain text.
std::string format_keys_help();

/// Returns `page`, the text of docs/settings.md, with new tables of keys between its two markers. Throws an InputError
/// if a marker is missing.
std::string regenerate_key_tables(std::string_view page);

}  // namespace sed
