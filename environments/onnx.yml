# Only provides onnx.proto, which each build compiles with its own protoc. It is a separate environment because ONNX and
# the CUDA build of LibTorch require different versions of Abseil.
channels: [conda-forge, nodefaults]
dependencies:
  - onnx=1.22
