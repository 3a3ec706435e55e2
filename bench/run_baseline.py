"""Runs bench_pytorch.py, with support for efficientnet_b2. tests/reference must be on PYTHONPATH."""

import importlib
import sys

from torch._inductor.cpu_vec_isa import pick_vec_isa

if "compiled" in sys.argv and not pick_vec_isa():
    sys.exit("error: torch.compile detects no SIMD support with this compiler, so its timing is not a valid baseline")

if "efficientnet_b2" in sys.argv:
    from efficientnet_reference import EfficientNetReference

    vars(importlib.import_module("networks"))["build_network"] = lambda _, width: EfficientNetReference(width=width)

importlib.import_module("bench_pytorch").main()
