"""The parts of gpu_check.py that run whole commands: `pipeline`, `recipe` and `detect`."""

import array
import functools
import json
import math
import os
import random
import resource
import shutil
import subprocess
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_check_runner import Argument, Runner

DRY_RUN_SETTINGS = ["stage1.steps_per_epoch=3", "stage2.steps_per_epoch=3", "model.width=8"]
DRY_RUN_SETTINGS += ["stage2.folds=1", "stage2.betas=[1.0]", "run.threads=1"]
DRY_RUN_SETTINGS += ["batch.strong=2", "batch.weak=1", "batch.unlabelled=1", "features.hop_samples=2048"]
# The clip counts of DESED's 2020 sets.
DESED_SIZES = {"strong": 2584, "weak": 1578, "unlabelled": 14412, "validation": 1168}
SAMPLE_RATE = 16_000
CLIP_SECONDS = 10


def make_set_arguments(runner: Runner, *settings: str) -> list[str]:
    # Emulated kernels would take many minutes to score a corpus.
    uses_kernels = "false" if runner.is_dry_run else "true"
    gpu_settings = [f"run.device={runner.device}", f"run.cuda_kernels={uses_kernels}", "run.cuda_graphs=true"]
    return ["--set", *gpu_settings, *(DRY_RUN_SETTINGS if runner.is_dry_run else []), *settings]


def kill_after_checkpoint(command: list[Argument], checkpoint_pattern: str, run_directory: Path) -> bool:
    """Returns whether the command was still running when a checkpoint appeared."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(run_directory.glob(checkpoint_pattern)):
            time.sleep(0.01)
        process.kill()
    return process.returncode == -9


def check_pipeline(runner: Runner, config: str, data_directory: Path | None) -> None:
    def make_command(name: str) -> list[Argument]:
        data_options: list[Argument] = ["--data", data_directory] if data_directory else []
        options = ["--config", config, *data_options, "--out", runner.work_directory / name]
        return ["sed_dist", *options, *make_set_arguments(runner)]

    def run_with_kills() -> int:
        patterns = ["stage1/checkpoint.previous.safetensors", "stage2/*/checkpoint.safetensors"]
        run_directory = runner.work_directory / "killed"
        kill_count = sum(kill_after_checkpoint(make_command("killed"), pattern, run_directory) for pattern in patterns)
        runner.run_command("pipeline-killed", *make_command("killed"))
        return kill_count

    def read_model(name: str) -> bytes:
        return (runner.work_directory / name / "model.safetensors").read_bytes()

    with ThreadPoolExecutor() as pool:
        kill_count = pool.submit(run_with_kills)
        runner.run_command("pipeline", "mpirun", "-np", "1", *make_command("pipeline"))
        results = json.loads((runner.work_directory / "pipeline/results.json").read_text())
        runner.print_row(f"`{config}`: event F1", f"{results['ensemble']['validation']['event_f1_macro']:.3f}")
        name = f"`{config}`, killed {kill_count.result()} times"
    is_identical = read_model("pipeline") == read_model("killed")
    result = "bitwise-identical model" if is_identical else "different model"
    runner.print_row(name, result, is_identical and kill_count.result() > 0)


def write_wav(path: Path, samples: list[float]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(array.array("h", (round(8000 * sample) for sample in samples)))


@functools.cache
def synthesize_corpus(work_directory: Path, is_dry_run: bool) -> Path:
    """A corpus of DESED's size, mixed by `sed_dist synth` from tones in ten classes over noise."""
    generator = random.Random(0)
    for recording_index in range(4):
        write_wav(
            work_directory / f"background/{recording_index}.wav",
            [generator.gauss(0, 0.1) for _ in range(SAMPLE_RATE * 10)],
        )
        for class_index in range(10):
            phase_step = 2 * math.pi * 200 * 1.4**class_index * generator.uniform(0.9, 1.1) / SAMPLE_RATE
            samples = [math.sin(phase_step * index) for index in range(SAMPLE_RATE * (recording_index + 1) // 2)]
            write_wav(work_directory / f"foreground/class{class_index}/{recording_index}.wav", samples)
    command: list[Argument] = ["sed_dist", "synth", "--out", work_directory / "corpus"]
    command += [f"--{name}={work_directory / name}" for name in ("foreground", "background")]
    command += [f"--{name}={10 if is_dry_run else count}" for name, count in DESED_SIZES.items()]
    command += ["--seconds=1", "--gap=0.1"] if is_dry_run else []
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return work_directory / "corpus"


def estimate_recipe_time(runner: Runner) -> None:
    """Times every step of dcase2020 with few epochs, and extrapolates each stage to its maximum epoch count."""
    corpus = synthesize_corpus(runner.work_directory, runner.is_dry_run)

    def time_step(step: str, name: str, stage1_epochs: int, stage2_epochs: int) -> float:
        command: list[Argument] = ["sed_preprocess"] if step == "preprocess" else ["sed_dist", step]
        command += ["--config", "dcase2020", "--data", corpus, "--out", runner.work_directory / name]
        settings = make_set_arguments(runner, f"stage1.epochs={stage1_epochs}", f"stage2.epochs={stage2_epochs}")
        return runner.time_command(f"recipe-{step}-{name}", *command, *settings)

    def copy_run(source: str, destination: str) -> None:
        shutil.copytree(runner.work_directory / source, runner.work_directory / destination, copy_function=os.link)

    # Each stage runs for two epoch counts from the same state. The difference excludes start-up costs.
    preprocess_seconds = time_step("preprocess", "short", 1, 1)
    copy_run("short", "long")
    stage1_seconds = time_step("stage1", "short", 1, 1)
    stage1_epoch_seconds = (time_step("stage1", "long", 11, 1) - stage1_seconds) / 10
    label_seconds = time_step("label", "long", 11, 1)
    copy_run("long", "longer")
    stage2_seconds = time_step("stage2", "long", 11, 1)
    stage2_epoch_seconds = (time_step("stage2", "longer", 11, 4) - stage2_seconds) / 3
    report_seconds = time_step("report", "longer", 11, 4)

    fixed_seconds = preprocess_seconds + stage1_seconds + label_seconds + stage2_seconds + report_seconds
    minutes = (fixed_seconds + 199 * stage1_epoch_seconds + 49 * stage2_epoch_seconds) / 60
    runner.print_row(
        "`dcase2020` at DESED's size, for 15 minutes",
        f"{minutes:.1f} minutes if no job stops early: {stage1_epoch_seconds:.2f} s an epoch of stage 1, "
        f"{stage2_epoch_seconds:.2f} s an epoch of all 25 jobs, {fixed_seconds:.0f} s for the rest",
        None if runner.is_dry_run else minutes < 15,
    )


def check_detect(runner: Runner) -> None:
    corpus = synthesize_corpus(runner.work_directory, runner.is_dry_run)
    run_directory = runner.work_directory / "detect"
    settings = make_set_arguments(runner, "stage1.epochs=1", "stage1.steps_per_epoch=3")
    runner.run_command("detect-model", "sed_dist", "stage1", "--config", "dcase2020", "--out", run_directory, *settings)

    def get_cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu_seconds = get_cpu_seconds()
    command: list[Argument] = ["sed_dist", "detect", "--device", runner.device, corpus / "audio"]
    command += ["--cuda-graphs", "--no-cuda-kernels" if runner.is_dry_run else "--cuda-kernels"]
    seconds = runner.time_command("detect", *command, "--model", run_directory / "stage1/student.safetensors")
    cpu_utilisation = (get_cpu_seconds() - cpu_seconds) / seconds / len(os.sched_getaffinity(0))
    file_count = sum(1 for _ in corpus.rglob("*.wav"))
    runner.print_row(
        f"`detect` with `rcrnn` on {file_count} files",
        f"{seconds:.1f} s, {file_count * CLIP_SECONDS / seconds:.0f}x real time, "
        f"{cpu_utilisation:.0%} of the cores busy",
    )
