"""The optimised PyTorch baseline on a GPU, using the networks in tests/reference. Prints one JSON line per task.

eager           fp32 and PyTorch's defaults
compiled        bf16, TF32, channels-last, cuDNN's autotuning, fused Adam, and torch.compile with its own CUDA graphs
graph           as `compiled`, but with the whole step in one CUDA graph instead of torch.compile
compiled_graph  torch.compile's kernels in one CUDA graph of the whole step

The batch is already on the device, and all schedules are constant. tests/reference must be on PYTHONPATH.
"""

import argparse
import copy
import importlib
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from floors import compute_roofline_rates
from torch import Tensor, nn
from torch._inductor import config as inductor

networks = importlib.import_module("networks")
recipe = importlib.import_module("recipe")

TASKS = ["mean_teacher", "stage2", "inference"]
Step = Callable[[], object]


def prepare_model(model: Any, mode: str) -> Any:
    for gru in model.grus:
        gru.flatten_parameters()  # otherwise cuDNN repacks the weights at each call
    if mode != "eager":
        model.blocks.to(memory_format=torch.channels_last)
    if mode.startswith("compiled"):
        # torch.compile cannot trace a GRU.
        compile_mode = "reduce-overhead" if mode == "compiled" else None
        model.forward_cnn = torch.compile(model.forward_cnn, fullgraph=True, dynamic=False, mode=compile_mode)
    return model


def make_step(task: str, args: argparse.Namespace) -> Step:
    is_tuned = args.mode != "eager"
    model = networks.build_network(args.network, width=args.width).train(task != "inference")
    teacher = prepare_model(copy.deepcopy(model).requires_grad_(False), args.mode)
    student = prepare_model(model, args.mode)
    optimizer = torch.optim.Adam(student.parameters(), 1e-3, fused=is_tuned or None, capturable=uses_cuda_graph(args))
    features = torch.randn(args.batch, args.frames, networks.get_band_count(args.network))
    labels = torch.rand(args.batch, args.frames // networks.get_time_pooling(args.network), 10).lt(0.1).float()
    strong_targets, pseudo_labels = labels.tensor_split([args.batch // 4])
    weak_targets = pseudo_labels[: len(strong_targets), 0]

    def run_forward(network: nn.Module, requires_grad: bool) -> Any:
        with (
            torch.set_grad_enabled(requires_grad),
            torch.autocast(args.device, torch.bfloat16, is_tuned, cache_enabled=False),
        ):
            return network(features)

    def apply_loss(loss: Tensor) -> None:
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()

    def run_mean_teacher_step() -> None:
        teacher_outputs = run_forward(teacher, False)
        apply_loss(
            recipe.compute_mean_teacher_loss(
                run_forward(student, True), teacher_outputs, strong_targets, weak_targets, 2.0
            )
        )
        recipe.update_teacher(teacher, student, 10_000)

    steps: dict[str, Step] = {
        "mean_teacher": run_mean_teacher_step,
        "stage2": lambda: apply_loss(
            recipe.compute_bootstrap_loss(run_forward(student, True)[0], strong_targets, pseudo_labels, 0.7)
        ),
        "inference": lambda: run_forward(student, False),
    }
    return steps[task]


def uses_cuda_graph(args: argparse.Namespace) -> bool:
    return bool(args.mode.endswith("graph") and args.device == "cuda")


def capture_cuda_graph(step: Step) -> Step:
    """Runs three warm-up steps before the capture, because compilation and autotuning cannot be captured."""
    capture_stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    capture_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(capture_stream):
        for _ in range(3):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=capture_stream):
        step()
    return graph.replay


def measure_median_seconds(step: Step, args: argparse.Namespace) -> float:
    """Times samples of 20 steps on a GPU and discards the first sample as warm-up, as `sed_dist bench` does."""
    steps_per_sample = 20 if args.device == "cuda" else 1
    step_seconds = []
    for _ in range(1 + args.steps):
        start_time = time.perf_counter()
        for _ in range(steps_per_sample):
            torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
            step()
        torch.get_device_module(args.device).synchronize()
        step_seconds.append((time.perf_counter() - start_time) / steps_per_sample)
    return statistics.median(step_seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mode", choices=["eager", "compiled", "graph", "compiled_graph"], default="compiled_graph")
    parser.add_argument("--network", default="rcrnn")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=24)
    parser.add_argument("--frames", type=int, default=628)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--floors", action="store_true", help="also print the compute-bound and memory-bound rates")
    parser.add_argument("--only-compile", action="store_true", help="only populate torch.compile's cache")
    args = parser.parse_args()

    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = args.mode != "eager"
    inductor.autotune_local_cache = not args.only_compile  # concurrent checks share the GPU and would skew autotuning
    for task in TASKS:
        with torch.device(args.device):
            step = make_step(task, args)
            clip_shape = (args.frames, networks.get_band_count(args.network))
            roofline_rates = (
                compute_roofline_rates(networks.build_network(args.network, width=args.width), clip_shape, task)
                if args.floors
                else {}
            )
        if args.only_compile:
            step()
            continue
        seconds = measure_median_seconds(capture_cuda_graph(step) if uses_cuda_graph(args) else step, args)
        print(json.dumps({"task": task, "clips_per_second": args.batch / seconds, **roofline_rates}), flush=True)


if __name__ == "__main__":
    main()
