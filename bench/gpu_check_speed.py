"""The part `speed` of gpu_check.py: compares `sed_dist bench` with each mode of gpu_peer.py."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from gpu_check_runner import CommandError, Runner

BENCH_DIRECTORY = Path(__file__).resolve().parent
# The batch size and frame count of the configurations dcase2020, dcase2022 and best.
INPUT_SIZES = {"rcrnn": (24, 628), "ska_rcrnn": (48, 626), "light_crnn": (48, 401)}
TASKS = ["mean_teacher", "stage2", "inference"]
COMPILED_MODES = ["compiled_graph", "compiled"]


def get_size_options(runner: Runner, network: str) -> list[str]:
    batch_size, frame_count = (4, 16) if runner.is_dry_run else INPUT_SIZES[network]
    options = ["--network", network, "--batch", str(batch_size), "--frames", str(frame_count)]
    return [*options, "--width", "32", "--steps", "1"] if runner.is_dry_run else options


def run_bench(runner: Runner, network: str, task: str) -> Any:
    command = ["sed_dist", "bench", "--device", runner.device, "--precision", "bf16", "--task", task]
    command += ["--cuda-kernels", "--cuda-graphs"]
    output = runner.run_command(f"{network}-{task}", *command, *get_size_options(runner, network))
    return json.loads(output.splitlines()[-1])


def run_baseline(runner: Runner, network: str, mode: str, *options: str) -> dict[str, Any]:
    """Returns the result of each task."""
    command = ["env", f"PYTHONPATH={BENCH_DIRECTORY.parent / 'tests/reference'}", sys.executable, "-B"]
    command += [str(BENCH_DIRECTORY / "gpu_peer.py"), "--device", "cpu" if runner.is_dry_run else "cuda"]
    command += ["--mode", mode, *get_size_options(runner, network), *options]
    output = runner.run_command(f"{network}-{mode}", *command)
    return {line["task"]: line for line in map(json.loads, re.findall(r'^\{"task".*', output, re.MULTILINE))}


def compare_speed(runner: Runner, network: str) -> None:
    baselines = {"eager": run_baseline(runner, network, "eager", "--floors")}
    for mode in ["graph", *COMPILED_MODES]:
        try:
            baselines[mode] = run_baseline(runner, network, mode)
        except CommandError as error:
            runner.print_row(f"PyTorch's `{network}`, {mode}", str(error), False)
    for task in TASKS:
        result = run_bench(runner, network, task)
        rate = result["clips_per_second"]
        baseline_rates = {mode: results[task]["clips_per_second"] for mode, results in baselines.items()}
        best_mode = max(baseline_rates, key=baseline_rates.__getitem__)
        best_ratio, eager_ratio = rate / baseline_rates[best_mode], rate / baseline_rates["eager"]
        roofline_rates = baselines["eager"][task]
        runner.print_row(
            f"`{network}`, `{task}`",
            f"{rate:.0f} clips/s: {best_ratio:.2f}x {best_mode} (for 2x), {eager_ratio:.2f}x eager (for 4x); "
            f"{roofline_rates['by_arithmetic'] / rate:.1f}x the arithmetic floor, "
            f"{roofline_rates['by_memory'] / rate:.1f}x the bandwidth floor; "
            f"fallbacks: {', '.join(result['fallbacks']) or 'none'}",
            None if runner.is_dry_run else best_ratio >= 2 and eager_ratio >= 4,
        )
