// Regenerates the tables of keys in docs/settings.md, whose path is the only argument.

#include <iostream>

#include "base/error.h"
#include "base/files.h"
#include "config/documentation.h"

int main(int argc, char** argv) try {
  if (argc != 2) throw sed::InputError("expected one argument, the path of docs/settings.md");
  sed::write_file_if_changed(argv[1], sed::regenerate_key_tables(sed::read_file(argv[1])));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
