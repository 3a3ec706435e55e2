"""Scores events with the official DCASE tools, sed_eval and psds_eval. Prints one JSON line.

The reference for `sed_dist score`, with the same options and keys.

usage: SED_ENV=scoring scripts/env python tests/reference/score.py OPTION...
"""

import argparse
import json
from pathlib import Path
from typing import Any

import pandas as pd  # type: ignore[import-untyped]
import sed_eval  # type: ignore[import-untyped]
from psds_eval import PSDSEval  # type: ignore[import-untyped]

# name: detection tolerance, ground-truth tolerance, cross-trigger tolerance, alpha_ct, alpha_st
PSDS_SCENARIOS = {
    "psds": (0.5, 0.5, 0.3, 0, 0),
    "psds_ct": (0.5, 0.5, 0.3, 1, 0),
    "psds1": (0.7, 0.7, 0.3, 0, 1),
    "psds2": (0.1, 0.1, 0.3, 0.5, 1),
}


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t")


def group_events_by_clip(events: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    columns = ["filename", "onset", "offset", "event_label"]
    return {clip: rows.to_dict("records") for clip, rows in events[columns].dropna().groupby("filename")}


def compute_sed_eval_metrics(reference: pd.DataFrame, predictions: pd.DataFrame) -> dict[str, float]:
    classes = sorted(reference.event_label.dropna().unique())
    event_metrics = sed_eval.sound_event.EventBasedMetrics(
        classes, t_collar=0.2, percentage_of_length=0.2, empty_system_output_handling="zero_score"
    )
    segment_metrics = sed_eval.sound_event.SegmentBasedMetrics(classes, time_resolution=1.0)
    reference_events, predicted_events = group_events_by_clip(reference), group_events_by_clip(predictions)
    for clip in reference.filename.unique():
        for metrics in (event_metrics, segment_metrics):
            metrics.evaluate(reference_events.get(clip, []), predicted_events.get(clip, []))
    scores = {}
    for average, results in [
        ("macro", event_metrics.results_class_wise_average_metrics()),
        ("micro", event_metrics.results_overall_metrics()),
    ]:
        scores[f"event_f1_{average}"] = results["f_measure"]["f_measure"]
        scores[f"error_rate_{average}"] = results["error_rate"]["error_rate"]
    scores["segment_f1_macro"] = segment_metrics.results_class_wise_average_metrics()["f_measure"]["f_measure"]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--predictions", type=Path, required=True)
    parser.add_argument("--durations", type=Path)
    parser.add_argument("--operating-points", type=Path, help="a directory with one table per threshold")
    args = parser.parse_args()
    if args.operating_points and not args.durations:
        parser.error("--operating-points requires --durations")

    reference, predictions = read_table(args.reference), read_table(args.predictions)
    scores = compute_sed_eval_metrics(reference, predictions)
    if args.durations:
        ground_truth = {"ground_truth": reference, "metadata": read_table(args.durations)}
        scores["intersection_f1_macro"] = PSDSEval(0.5, 0.5, 0.3, **ground_truth).compute_macro_f_score(predictions)[0]
    if args.operating_points:
        for name, (dtc, gtc, cttc, alpha_ct, alpha_st) in PSDS_SCENARIOS.items():
            evaluator = PSDSEval(dtc, gtc, cttc, **ground_truth)
            for path in sorted(args.operating_points.iterdir()):
                evaluator.add_operating_point(read_table(path).drop(columns="index", errors="ignore"))
            scores[name] = evaluator.psds(alpha_ct, alpha_st, max_efpr=100).value
    print(json.dumps({name: round(float(value), 6) for name, value in scores.items()}))


if __name__ == "__main__":
    main()
