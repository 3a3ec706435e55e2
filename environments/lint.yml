channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - clangxx=22 # the fuzzers, and the headers that clang-tidy needs
  - compiler-rt=22
  - llvm-openmp
  - shellcheck
  - ruff
  - mypy
  - python=3.14 # as new as that of the packages whose types mypy reads
