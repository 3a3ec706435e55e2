"""Runs the commands of gpu_check.py, each with a log file and a timeout, and prints the rows of its table."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TIMEOUT_SECONDS = 420
Argument = str | Path


class CommandError(Exception):
    pass


@dataclass
class Runner:
    log_directory: Path
    work_directory: Path
    is_dry_run: bool
    has_failed: bool = False
    print_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def device(self) -> str:
        return "emulated" if self.is_dry_run else "cuda"

    def run_command(self, log_name: str, *command: Argument) -> str:
        """Returns the merged standard output and standard error."""
        log_path = self.log_directory / f"{log_name}.log"
        with log_path.open("w") as log:
            command_with_timeout = ["timeout", "--kill-after=5", str(TIMEOUT_SECONDS), *command]
            status = subprocess.run(command_with_timeout, stdout=log, stderr=subprocess.STDOUT, check=False).returncode
        if status != 0:
            raise CommandError(f"exit status {status}: see {log_path}")
        return log_path.read_text(errors="replace")

    def time_command(self, log_name: str, *command: Argument) -> float:
        start_time = time.monotonic()
        self.run_command(log_name, *command)
        return time.monotonic() - start_time

    def print_row(self, check: str, result: str, meets_goal: bool | None = None) -> None:
        goal = {True: "met", False: "**missed**", None: ""}[meets_goal]
        with self.print_lock:
            self.has_failed |= meets_goal is False
            sys.stdout.write(f"| {check} | {result} | {goal} |\n")
            sys.stdout.flush()

    def run_check(self, name: str, check: Callable[[], object]) -> None:
        """Reports a CommandError as a table row, so that the other checks continue."""
        try:
            check()
        except CommandError as error:
            self.print_row(name, str(error), False)

    def run_concurrently(self, checks: Iterable[tuple[str, Callable[[], object]]]) -> None:
        with ThreadPoolExecutor(2 if self.is_dry_run else 32) as pool:
            for future in [pool.submit(self.run_check, name, check) for name, check in checks]:
                future.result()
