# Builds and runs sed_dist on CPUs.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.14.1=cpu_mkl*
  - openmpi=5
  - hdf5=*=nompi*
  - libsndfile
  - ffmpeg=*=lgpl*
  - soxr
  - spdlog
  - libutf8proc
  - xxhash
  - libpng
  - simdutf
  - prometheus-cpp
  - libboost
  # Only to build:
  - libboost-devel
  - highfive>=3
  - tomlplusplus
  - nlohmann_json
  - cli11
  - utfcpp
  - inja>=3.5
  - gtest
  - gxx_linux-64=16
  - cmake>=4.4
  - ninja
  - pkg-config
