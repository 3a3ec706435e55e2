"""Times whole commands on a corpus in DESED's layout, against a Python baseline or `sed_dist bench`."""

import json
import re
import statistics
import tempfile
from pathlib import Path

import librosa
import numpy as np
import soundfile  # type: ignore[import-untyped]
from measure import CPU_ENVIRONMENT, ROOT, measure_baseline, measure_command, print_header, print_row

BIN_DIRECTORY = ROOT / "build/bin"


def print_comparison(label: str, rate: float, baseline_name: str, baseline_rate: float) -> None:
    print_row(label, f"{rate:.1f}", baseline_name, f"{baseline_rate:.1f}", f"{rate / baseline_rate:.2f}")


def measure_bench_rate(*options: str) -> float:
    return measure_command(BIN_DIRECTORY / "sed_dist", "bench", *options).clips_per_second


def convert_to_stereo_44k(corpus: Path, output_directory: Path) -> None:
    for path in filter(Path.is_file, corpus.rglob("*")):
        output_path = output_directory / path.relative_to(corpus)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix != ".wav":
            output_path.write_bytes(path.read_bytes())
            continue
        samples = librosa.load(path, sr=44100, res_type="soxr_lq")[0]
        soundfile.write(output_path, np.stack([samples, samples[::-1]], 1) / 2, 44100)


def time_preprocessing(label: str, corpus: Path, work_directory: Path) -> float:
    baseline = measure_baseline(ROOT / "bench/bench_features.py", corpus)
    seconds = measure_command(
        BIN_DIRECTORY / "sed_preprocess", "--data", corpus, "--out", tempfile.mkdtemp(dir=work_directory)
    ).seconds
    rate = float(json.loads(baseline.output.splitlines()[-1])["clips"]) / seconds
    print_comparison(f"`sed_preprocess`, {label}", rate, "`bench_features.py`", baseline.clips_per_second)
    return rate


def time_synthesis(sound_bank: Path, work_directory: Path) -> None:
    """Times `sed_dist synth` on the 1500 clips that the sound bank's make_corpus.py generates."""
    bank_options = [f"--{name}={sound_bank / 'train' / name}" for name in ("foreground", "background")]
    count_options = ["--strong", "200", "--weak", "200", "--unlabelled", "800", "--validation", "300"]
    measurement = measure_command(
        BIN_DIRECTORY / "sed_dist", "synth", *bank_options, *count_options, "--out", work_directory / "sed_dist_corpus"
    )
    baseline = measure_baseline(sound_bank / "make_corpus.py", work_directory / "baseline_corpus")
    print_comparison("`sed_dist synth`", 1500 / measurement.seconds, "`make_corpus.py`", 1500 / baseline.seconds)


def time_training(corpus: Path, run_directory: Path) -> None:
    """Times the second epoch of stage 1, including its validation and checkpoint."""
    settings = ["stage1.epochs=2", "stage1.steps_per_epoch=20", "stage1.mixup=true", "stage2.betas=[]"]
    options: list[str | Path] = ["--config", "dcase2020", "--data", corpus, "--out", run_directory]
    log = measure_command(BIN_DIRECTORY / "sed_dist", *options, "--set", *settings).output
    epoch_rate = float(re.findall(r"([\d.]+) clips/s", log)[-1])
    bench_options = ["--precision", "auto", "--steps", "10"]
    bench_rate = measure_bench_rate(*bench_options)
    print_comparison("An epoch of `sed_dist stage1`", epoch_rate, "`bench`", bench_rate)
    mpirun_command = ["mpirun", "-np", "2", "--bind-to", "core", "sed_dist", "bench", *bench_options]
    two_rank_rate = measure_command(*CPU_ENVIRONMENT, *mpirun_command).clips_per_second
    print_comparison("`bench` on two ranks of one core", two_rank_rate, "one rank", bench_rate)


def time_detection(corpus: Path, model: Path, features_rate: float, work_directory: Path) -> None:
    clips = sorted(corpus.rglob("*.wav"))
    samples = np.concatenate([librosa.load(clip, sr=16000)[0] for clip in clips[:360]])
    soundfile.write(work_directory / "hour.wav", np.resize(samples, 3600 * 16000), 16000)  # repeats a small corpus
    max_rate = 1 / (1 / measure_bench_rate("--task", "inference", "--steps", "10") + 1 / features_rate)
    detect_command: list[str | Path] = [BIN_DIRECTORY / "sed_dist", "detect", "--model", model]
    for label, audio, clip_count in [
        ("a directory", corpus, len(clips)),
        ("one hour", work_directory / "hour.wav", 360),
    ]:
        print_comparison(
            f"`detect`, {label}",
            clip_count / measure_command(*detect_command, audio).seconds,
            "inference and features together",
            max_rate,
        )
    seconds = statistics.median(measure_command(*detect_command, clips[0]).seconds for _ in range(3))
    print(f"\n`detect` processes one clip in {seconds:.2f} s.")


def time_commands(corpus: Path, sound_bank: Path | None) -> None:
    print_header("Clips a second", "sed_dist", "Against", "Its rate", "Ratio")
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        features_rate = time_preprocessing("the corpus", corpus, work_directory)
        convert_to_stereo_44k(corpus, work_directory / "stereo")
        measure_command("sync")
        time_preprocessing("44.1 kHz stereo", work_directory / "stereo", work_directory)
        if sound_bank:
            time_synthesis(sound_bank, work_directory)
        measure_command("sync")
        time_training(corpus, work_directory / "run")
        time_detection(corpus, work_directory / "run", features_rate, work_directory)
