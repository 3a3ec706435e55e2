# Runs the PyTorch reference that the tests and the benchmarks compare against, as PyTorch's makers build it.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14 # the newest that ONNX Runtime has
  - gxx_linux-64=16 # torch.compile finds no vector instructions with some systems' own compilers
  - cuda-sanitizer-api=13 # for scripts/gpu-check
  - pip
  - pip:
      - torch==2.16.0
      - torchaudio
      - timm
      - efficientnet-pytorch
      - librosa
      - soundfile
      - h5py
      - safetensors
      - onnx
      - onnxruntime
