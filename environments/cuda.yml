# Builds and runs sed_dist on NVIDIA GPUs. Building needs no GPU.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.10.0=cuda130_mkl*
  - nccl
  - cuda-version=13.0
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
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusparse-dev
  - libcusolver-dev
  - libcufft-dev
  - libcurand-dev
  - libboost-devel
  - highfive>=3
  - tomlplusplus
  - nlohmann_json
  - cli11
  - utfcpp
  - inja>=3.5
  - gtest
  - gxx_linux-64=15 # the newest that nvcc 13.0 takes
  - cmake>=4.4
  - ninja
  - pkg-config
