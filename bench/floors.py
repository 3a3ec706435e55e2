"""Roofline model: a network's maximum clips per second if limited only by compute, or only by memory bandwidth."""

import functools
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# Costs relative to one forward pass. A layer's backward pass computes two matrix products, and reads its output once
# and its gradient twice.
RELATIVE_FLOPS = {"inference": 1, "stage2": 3, "mean_teacher": 4}
RELATIVE_MEMORY_TRAFFIC = {"inference": 1, "stage2": 2.5, "mean_teacher": 3.5}


def measure_min_seconds(operation: Callable[[], Tensor]) -> float:
    def measure_mean_seconds() -> float:
        start_time = time.perf_counter()
        for _ in range(9):
            operation()
        operation()[0, 0].item()
        return (time.perf_counter() - start_time) / 10

    return min(measure_mean_seconds() for _ in range(3))


@functools.cache
def measure_peak_throughput() -> tuple[float, float]:
    """Returns the default device's FLOP/s in a large bf16 matrix product, and its bytes/s in a large copy."""
    matrix_size = 8192 if torch.get_default_device().type == "cuda" else 512
    matrix = torch.randn(matrix_size, matrix_size, dtype=torch.bfloat16)
    copy_source = matrix.repeat(8, 1)
    return 2 * matrix_size**3 / measure_min_seconds(
        lambda: matrix @ matrix
    ), 2 * copy_source.nbytes / measure_min_seconds(copy_source.clone)


def compute_forward_cost(model: nn.Module, clip_shape: tuple[int, int]) -> tuple[int, int]:
    """Returns the FLOPs and memory traffic in bytes of one clip's forward pass.

    The traffic is a lower bound: one bf16 write and one read of each batch norm's input.
    """
    flop_count = byte_count = 0

    def accumulate_cost(layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        nonlocal flop_count, byte_count
        if isinstance(layer, nn.Conv2d | nn.Linear):
            flop_count += 2 * output.numel() * layer.weight[0].numel()
        elif isinstance(layer, nn.GRU):
            flop_count += (
                2
                * inputs[0].size(1)
                * sum(parameter.numel() for parameter in layer.parameters() if parameter.dim() > 1)
            )
        elif isinstance(layer, nn.BatchNorm2d):
            byte_count += 4 * output.numel()

    for layer in model.modules():
        layer.register_forward_hook(accumulate_cost)
    model.eval()(torch.zeros(1, *clip_shape))
    return flop_count, byte_count


def compute_roofline_rates(model: nn.Module, clip_shape: tuple[int, int], task: str) -> dict[str, float]:
    flop_count, byte_count = compute_forward_cost(model, clip_shape)
    flops_per_second, bytes_per_second = measure_peak_throughput()
    return {
        "by_arithmetic": flops_per_second / flop_count / RELATIVE_FLOPS[task],
        "by_memory": bytes_per_second / byte_count / RELATIVE_MEMORY_TRAFFIC[task],
    }
