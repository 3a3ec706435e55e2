"""Checks a GPU host, and prints each row of one table as it finishes. The exit status is 1 if a goal is missed.

tests      every GPU test
sanitizer  `sed_dist doctor` under compute-sanitizer
pipeline   a complete run, compared with one that is killed and resumed
speed      training and inference throughput, compared with PyTorch
recipe     the time of dcase2020 on a corpus of DESED's size, which takes 10 GB of temporary files
detect     `sed_dist detect` on that corpus

It needs sed_dist, sed_tests, mpirun and compute-sanitizer on the path, and PyTorch in this Python.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpu_check_pipeline import check_detect, check_pipeline, estimate_recipe_time
from gpu_check_runner import CommandError, Runner
from gpu_check_speed import COMPILED_MODES, INPUT_SIZES, compare_speed, run_baseline

PARTS = ["tests", "sanitizer", "pipeline", "speed", "recipe", "detect"]
TEST_SHARD_COUNT = 6
# These tests need the GPU exclusively: one exhausts its memory, and in the other NCCL's kernels wait for each other.
EXCLUSIVE_TESTS = "GpuCommands.OutOfMemoryErrorIncludesHint:*TwoRanksOnOneGpu*/nccl"
Checks = list[tuple[str, Callable[[], object]]]


def run_tests(runner: Runner, name: str, test_filter: str, *environment: str) -> None:
    report_path = runner.log_directory / f"{name.replace(' ', '-')}.json"
    command = ["sed_tests", f"--gtest_filter={test_filter}", f"--gtest_output=json:{report_path}"]
    runner.run_command(report_path.stem, "env", "OMP_NUM_THREADS=1", *environment, *command)
    suites = json.loads(report_path.read_text())["testsuites"]
    results = [test["result"] for suite in suites for test in suite["testsuite"]]
    passed_count, skipped_count = results.count("COMPLETED"), results.count("SKIPPED")
    runner.print_row(name, f"{passed_count} passed, {skipped_count} skipped", runner.is_dry_run or not skipped_count)


def run_sanitizer(runner: Runner, tool: str) -> None:
    """Instruments only the kernels in sed::cuda, to limit the running time."""
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=3sed4cuda"]
    # Without its caching allocator, each of LibTorch's tensors is an allocation whose bounds are checked.
    environment = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "OMP_NUM_THREADS=2"]
    runner.run_command(tool, *environment, *command, "sed_dist", "doctor", "--device", "cuda")
    runner.print_row(f"compute-sanitizer's {tool}", "clean", True)


def list_untimed_checks(runner: Runner, args: argparse.Namespace) -> Checks:
    checks: Checks = []
    if "speed" in args.parts:
        for network in args.networks:
            for mode in COMPILED_MODES:
                compile_baseline = partial(run_baseline, runner, network, mode, "--only-compile")
                checks.append((f"Compiling PyTorch's `{network}`, {mode}", compile_baseline))
    if "tests" in args.parts:
        for index in range(TEST_SHARD_COUNT):
            name = f"GPU tests {index + 1}"
            sharding = [f"GTEST_TOTAL_SHARDS={TEST_SHARD_COUNT}", f"GTEST_SHARD_INDEX={index}"]
            checks.append((name, partial(run_tests, runner, name, f"*Gpu*-{EXCLUSIVE_TESTS}", *sharding)))
    if "sanitizer" in args.parts and not runner.is_dry_run:
        for tool in ("memcheck", "racecheck", "synccheck"):
            checks.append((f"compute-sanitizer's {tool}", partial(run_sanitizer, runner, tool)))
    if "pipeline" in args.parts:
        checks.append((f"`{args.config}`", partial(check_pipeline, runner, args.config, args.data)))
    return checks


def list_exclusive_checks(runner: Runner, args: argparse.Namespace) -> Checks:
    checks: dict[str, Checks] = {
        "tests": [("Exclusive GPU tests", partial(run_tests, runner, "Exclusive GPU tests", EXCLUSIVE_TESTS))],
        "speed": [(f"`{network}`", partial(compare_speed, runner, network)) for network in args.networks],
        "recipe": [("`dcase2020`", partial(estimate_recipe_time, runner))],
        "detect": [("`detect`", partial(check_detect, runner))],
    }
    return [check for part, part_checks in checks.items() if part in args.parts for check in part_checks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--networks", nargs="+", choices=INPUT_SIZES, default=list(INPUT_SIZES), help="for speed")
    parser.add_argument("--config", default="demo", help="for pipeline; default: demo")
    parser.add_argument("--data", type=Path, help="for pipeline; default: the built-in corpus")
    parser.add_argument("--logs", type=Path, help="a directory for each command's output; default: a temporary one")
    parser.add_argument(
        "--rehearse", action="store_true", help="dry run with tiny inputs on an emulated GPU; rates are not meaningful"
    )
    args = parser.parse_args()
    if unknown_parts := set(args.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown_parts)!r}; expected any of {', '.join(PARTS)}")
    args.parts = args.parts or PARTS
    log_directory = (args.logs or Path(tempfile.mkdtemp(prefix="gpu-check-"))).resolve()
    log_directory.mkdir(parents=True, exist_ok=True)

    start_time = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as work_directory:
        os.environ["XDG_STATE_HOME"] = work_directory  # where runs register their metrics endpoints
        runner = Runner(log_directory, Path(work_directory), args.rehearse)
        try:
            runner.run_command("gpu", "sed_dist", "bench", "--device", runner.device, "--frames", "16", "--width", "8")
        except CommandError:
            sys.exit((log_directory / "gpu.log").read_text().rstrip())
        print("| Check | Result | Goal |\n|---|---|---|", flush=True)
        runner.run_concurrently(list_untimed_checks(runner, args))
        for name, check in list_exclusive_checks(runner, args):
            runner.run_check(name, check)
    print(f"\nFinished in {time.monotonic() - start_time:.0f} s. The logs are in {log_directory}.")
    sys.exit(runner.has_failed)


if __name__ == "__main__":
    main()
