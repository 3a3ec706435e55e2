"""Prints ablation tables for best_small: the effect of each component over several seeds, at a quarter of its steps.

Each run uses one core. Finished runs are kept in OUT, so repeating the command resumes, or adds seeds.
"""

import argparse
import json
import os
import shutil
import statistics
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import CPU_ENVIRONMENT, measure_command, print_header, print_row

METRICS = {"event_f1_macro": "Event F1", "psds1": "`psds1`", "psds2": "`psds2`"}
SHORT_SCHEDULE = {"stage1.steps_per_epoch": 150, "stage2.steps_per_epoch": 125, "run.threads": 1, "run.metrics": False}
UNTUNED = {"events.tune": False}
MEDIAN_FILTER = {"events.box_frames": 0, "events.median_frames": 5, "events.threshold": 0.5}
CRNN = {"model.network": "crnn", "model.width": 32, "features.bands": 128, "features.hop_samples": 400}
FOUR_FOLDS = {"stage2.folds": 4, "distil.epochs": 10}
WEAK_LOSS = {"stage2.weak_weight": 0.3}
TAG_MASKING = {"model.mask_by_tags": True} | WEAK_LOSS


@dataclass
class Variant:
    name: str
    title: str
    overrides: dict[str, Any] = field(default_factory=dict)
    command: str = "stage1"
    trains_stage1: bool = False  # if False, the variant reuses the stage 1 checkpoint of "recipe"


# The first variant of each table is its baseline.
STAGE1_VARIANTS = [
    Variant("recipe", "The recipe", trains_stage1=True),
    Variant("crnn", "With `crnn`, at width 32", CRNN | {"augment.shift_frames": 200}, trains_stage1=True),
    Variant("no_muon", "Without Muon, at the same rate", {"muon.scale": 0}, trains_stage1=True),
    Variant("no_cool_down", "Without the cool-down", {"stage1.cool_down": 0}, trains_stage1=True),
    Variant("no_filter", "Without FilterAugment", {"stage1.filteraugment": False}, trains_stage1=True),
    Variant("no_stretch", "Without stretching", {"stage1.stretch": False}, trains_stage1=True),
    Variant("untuned", "Without tuning", UNTUNED),
    Variant("no_boxes", "Without tuning or boxes: a median of 0.5 s", UNTUNED | MEDIAN_FILTER),
    Variant("unlabelled", "With unlabelled clips", {"stage1.unlabelled": True}, trains_stage1=True),
    Variant("fdy", "With frequency dynamic convolution", {"model.network": "light_fdy"}, trains_stage1=True),
    Variant("mask", "With masking by tags", TAG_MASKING),
]
STAGE2_VARIANTS = [
    Variant("job", "The recipe: one job, on all clips", {}, "ensemble"),
    Variant("respect", "With labels that respect the tags", {"stage2.respect_tags": True}, "ensemble"),
    Variant("job_mask", "With masking by tags, and the weak loss", TAG_MASKING, "ensemble"),
    Variant("folds", "With an ensemble of four folds", FOUR_FOLDS, "ensemble"),
    Variant("folds", "That ensemble, distilled", FOUR_FOLDS, "distil"),
]


def reuse_stage1(baseline_directory: Path, run_directory: Path, overrides: dict[str, Any]) -> None:
    """Copies the baseline's stage 1 checkpoint to run_directory, and records `overrides` as its training settings."""
    shutil.copytree(
        baseline_directory / "stage1",
        run_directory / "stage1",
        ignore=shutil.ignore_patterns("result.json"),
        dirs_exist_ok=True,
    )
    manifest = json.loads((baseline_directory / "run.json").read_text())
    manifest["settings"] |= overrides
    (run_directory / "run.json").write_text(json.dumps(manifest))


def train_variant(
    variant: Variant, seed: int, data_directory: Path, output_directory: Path, prerequisite: Future[Any] | None
) -> dict[str, float]:
    if prerequisite:
        prerequisite.result()
    run_directory = output_directory / f"seed{seed}" / variant.name
    if not variant.trains_stage1 and not (run_directory / "run.json").exists():
        reuse_stage1(run_directory.with_name("recipe"), run_directory, variant.overrides)
    shard_directory = output_directory / f"features{variant.overrides.get('features.bands', '')}"
    settings = SHORT_SCHEDULE | variant.overrides | {"seed": seed, "data.features": str(shard_directory)}
    set_arguments = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    options: list[str | Path] = ["--config", "best_small", "--data", data_directory, "--out", run_directory]
    measure_command(*CPU_ENVIRONMENT, "sed_dist", variant.command, *options, "--set", *set_arguments)
    results = json.loads((run_directory / "results.json").read_text())
    scores = results["distilled" if variant.command == "distil" else variant.command]["validation"]
    return {metric: scores[metric] for metric in METRICS}


def format_cell(scores: list[float], baseline_scores: list[float]) -> str:
    """Formats mean ± standard deviation over seeds, then the mean difference from the baseline ± its standard error."""
    text = f"{statistics.mean(scores):.3f} ± {statistics.stdev(scores):.3f}"
    if scores is baseline_scores:
        return text
    differences = [score - baseline_score for score, baseline_score in zip(scores, baseline_scores, strict=True)]
    return (
        f"{text} ({statistics.mean(differences):+.3f} ± {statistics.stdev(differences) / len(differences) ** 0.5:.3f})"
    )


def print_table(
    title: str, variants: list[Variant], futures_by_title: dict[str, list[Future[dict[str, float]]]]
) -> None:
    rows = [
        [[future.result()[metric] for future in futures_by_title[variant.title]] for metric in METRICS]
        for variant in variants
    ]
    print_header(title, *METRICS.values())
    for variant, row in zip(variants, rows, strict=True):
        print_row(variant.title, *map(format_cell, row, rows[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output_directory", type=Path, metavar="OUT")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error(f"--seeds must be at least 2 to compute a standard deviation, got {args.seeds}")

    futures_by_title: dict[str, list[Future[dict[str, float]]]] = {
        variant.title: [] for variant in STAGE1_VARIANTS + STAGE2_VARIANTS
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for seed in range(args.seeds):
            latest_futures: dict[str, Future[dict[str, float]]] = {}
            for variant in STAGE1_VARIANTS + STAGE2_VARIANTS:
                prerequisite = (
                    None if variant.trains_stage1 else latest_futures.get(variant.name, latest_futures["recipe"])
                )
                latest_futures[variant.name] = pool.submit(
                    train_variant, variant, seed, args.data, args.output_directory.resolve(), prerequisite
                )
                futures_by_title[variant.title].append(latest_futures[variant.name])
    print_table("Stage 1", STAGE1_VARIANTS, futures_by_title)
    print_table("Stage 2", STAGE2_VARIANTS, futures_by_title)


if __name__ == "__main__":
    main()
