"""Runs a command, measures its wall time and peak memory, and prints Markdown tables."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CPU_ENVIRONMENT = ["env", "SED_ENV=cpu", str(ROOT / "scripts/env")]


@dataclass
class Measurement:
    output: str
    seconds: float
    peak_megabytes: float

    @property
    def clips_per_second(self) -> float:
        return float(json.loads(self.output.splitlines()[-1])["clips_per_second"])


def measure_command(*command: str | Path) -> Measurement:
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Measurement(output, time.perf_counter() - start_time, usage.ru_maxrss / 1000)


def measure_baseline(script: Path, *arguments: str | Path) -> Measurement:
    return measure_command("env", f"PYTHONPATH={ROOT / 'tests/reference'}", sys.executable, "-B", script, *arguments)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
