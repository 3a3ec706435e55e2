"""Times sed_dist and PyTorch alternately, on the same cores, and prints the tables of docs/performance.md.

usage: SED_ENV=oracle scripts/env python bench/compare.py [OPTION...], after scripts/build.
Options that are not listed below, such as --batch or --width, are passed to both programs.
"""

import argparse
import itertools
import statistics
from pathlib import Path

from commands import time_commands
from measure import CPU_ENVIRONMENT, ROOT, Measurement, measure_baseline, measure_command, print_header, print_row

NETWORKS = ["rcrnn", "ska_rcrnn", "crnn"]
TASKS = ["mean_teacher", "stage2", "inference"]
SPOT_CHECKS = [["--batch", "6"], ["--batch", "48"], ["--width", "32"], ["--network", "efficientnet_b2"]]


def compare_with_pytorch(args: argparse.Namespace, options: list[str]) -> list[str]:
    """Returns two table cells, throughput and peak memory, for sed_dist and the fastest PyTorch mode."""

    def measure_round() -> list[Measurement]:
        baselines = [
            measure_baseline(ROOT / "bench/run_baseline.py", "--mode", mode_name, *options) for mode_name in args.modes
        ]
        return [measure_command(*CPU_ENVIRONMENT, "sed_dist", "bench", *options), *baselines]

    measurements_by_program = list(zip(*(measure_round() for _ in range(args.rounds)), strict=True))
    rates = [
        statistics.median(measurement.clips_per_second for measurement in measurements)
        for measurements in measurements_by_program
    ]
    peak_megabytes = [
        min(measurement.peak_megabytes for measurement in measurements) for measurements in measurements_by_program
    ]
    best_index = max(range(1, len(rates)), key=rates.__getitem__)
    mode_name = f" ({args.modes[best_index - 1]})" if len(args.modes) > 1 else ""
    speed_cell = f"{rates[0]:.1f} / {rates[best_index]:.1f}{mode_name} = **{rates[0] / rates[best_index]:.2f}**"
    peak, baseline_peak = peak_megabytes[0], peak_megabytes[best_index]
    return [speed_cell, f"{peak:.0f} / {baseline_peak:.0f} = {peak / baseline_peak:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--networks", "--network", nargs="*", default=NETWORKS)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--precisions", "--precision", nargs="+", default=["fp32", "bf16"])
    parser.add_argument("--modes", nargs="+", default=["compiled"], help="PyTorch modes; the fastest is reported")
    parser.add_argument("--rounds", type=int, default=1, help="each rate is the median of this many runs")
    parser.add_argument(
        "--spot-checks", action="store_true", help="also time other batch sizes, width 32 and EfficientNet"
    )
    parser.add_argument("--corpus", type=Path, help="also time whole commands on this directory of 10 s clips")
    parser.add_argument("--sound-bank", type=Path, help="with --corpus, also time synth against its make_corpus.py")
    args, forwarded_options = parser.parse_known_args()
    if args.sound_bank and not (args.corpus and (args.sound_bank / "make_corpus.py").is_file()):
        parser.error(f"--sound-bank requires --corpus and the file {args.sound_bank / 'make_corpus.py'}")

    rows = {
        f"`{network}`, `{task}`": ["--network", network, "--task", task]
        for network, task in itertools.product(args.networks, args.tasks)
    }
    if args.spot_checks:
        rows |= {f"`mean_teacher`, `{' '.join(options)}`": options for options in SPOT_CHECKS}
    if rows:
        print_header(
            "sed_dist / PyTorch",
            *(
                f"{precision}, {quantity}"
                for precision in args.precisions
                for quantity in ("clips a second", "peak MB")
            ),
        )
    for name, options in rows.items():
        print_row(
            name,
            *(
                cell
                for precision in args.precisions
                for cell in compare_with_pytorch(args, [*options, "--precision", precision, *forwarded_options])
            ),
        )
    if args.corpus:
        time_commands(args.corpus, args.sound_bank)


if __name__ == "__main__":
    main()
