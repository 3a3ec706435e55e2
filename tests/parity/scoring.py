"""Computes the metric tests' expected values with the official DCASE tools.

usage: scoring.py random_cases OUTPUT_DIRECTORY FIRST_SEED CASE_COUNT | score_tables SCORES REFERENCE DURATIONS
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sed_eval
from psds_eval import PSDSEval
from sed_scores_eval import intersection_based

COLUMNS = ["filename", "onset", "offset", "event_label"]
PSDS_SCENARIOS = {"psds": (0.5, 0, 0), "psds_ct": (0.5, 1, 0), "psds1": (0.7, 0, 1), "psds2": (0.1, 0.5, 1)}


def merge_overlaps(events, merge_adjacent=False):
    """Merges overlapping events of one clip and class, which the intersection-based tools reject."""
    rows = []
    for clip, onset, offset, label in sorted(events, key=lambda row: (row[0], row[3], row[1])):
        previous = rows[-1] if rows and (rows[-1][0], rows[-1][3]) == (clip, label) else None
        if previous and (onset < previous[2] or (merge_adjacent and onset == previous[2])):
            previous[2] = max(previous[2], offset)
        else:
            rows.append([clip, onset, offset, label])
    return rows


def make_event_table(rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def compute_mean_with_nan_as_zero(values):
    """The official tools return NaN for a class that is never detected, and exclude it from their macro averages."""
    return float(np.nan_to_num(list(values)).mean())


def compute_sed_eval_metrics(reference, predictions, clips, classes):
    event_metrics = sed_eval.sound_event.EventBasedMetrics(classes, t_collar=0.2, percentage_of_length=0.2)
    segment_metrics = sed_eval.sound_event.SegmentBasedMetrics(classes, time_resolution=1.0)
    for clip in clips:
        for metric in (event_metrics, segment_metrics):
            metric.evaluate(
                *(
                    make_event_table(rows).query("filename == @clip", local_dict={"clip": clip}).to_dict("records")
                    for rows in (reference, predictions)
                )
            )
    overall, by_class = event_metrics.results_overall_metrics(), event_metrics.results_class_wise_metrics().values()
    return {
        "event_f1_macro": compute_mean_with_nan_as_zero(
            class_metrics["f_measure"]["f_measure"] for class_metrics in by_class
        ),
        "error_rate_macro": float(np.mean([class_metrics["error_rate"]["error_rate"] for class_metrics in by_class])),
        "event_f1_micro": overall["f_measure"]["f_measure"],
        "error_rate_micro": overall["error_rate"]["error_rate"],
        "segment_f1_macro": compute_mean_with_nan_as_zero(
            class_metrics["f_measure"]["f_measure"]
            for class_metrics in segment_metrics.results_class_wise_metrics().values()
        ),
    }


def compute_intersection_metrics(reference, operating_points, durations):
    results, evaluators = {}, {}
    for name, (tolerance, alpha_ct, alpha_st) in PSDS_SCENARIOS.items():
        if tolerance not in evaluators:
            evaluators[tolerance] = PSDSEval(
                tolerance, tolerance, 0.3, ground_truth=make_event_table(merge_overlaps(reference)), metadata=durations
            )
            for operating_point in operating_points:
                evaluators[tolerance].add_operating_point(make_event_table(merge_overlaps(operating_point)))
        results[name] = evaluators[tolerance].psds(alpha_ct, alpha_st, max_efpr=100).value
    by_class = evaluators[0.5].compute_macro_f_score(make_event_table(merge_overlaps(operating_points[0])))[1]
    return {**results, "intersection_f1_macro": compute_mean_with_nan_as_zero(by_class.values())}


def compute_exact_psds(scores, reference, durations):
    return {
        name: intersection_based.psds(
            scores,
            reference,
            durations,
            dtc_threshold=tolerance,
            gtc_threshold=tolerance,
            cttc_threshold=0.3 if alpha_ct else None,
            alpha_ct=alpha_ct,
            alpha_st=alpha_st,
        )[0]
        for name, (tolerance, alpha_ct, alpha_st) in PSDS_SCENARIOS.items()
    }


def write_case(case_directory, seed):
    """Writes one random test case. Clips are long, so that false positive rates are below PSDS's max_efpr."""
    generator = np.random.default_rng(seed)
    classes = ["Cat", "Dog", "owl", "rain"][: generator.integers(2, 5)]
    clips = [f"clip.{index}.wav" for index in range(generator.integers(3, 7))]
    decimals = 1 if seed % 3 == 0 else 3  # on a coarse grid, many events lie exactly on a criterion's boundary

    def make_event(clip, onset, duration, label):
        onset = round(max(onset, 0.0), decimals)
        return [clip, onset, round(onset + max(duration, 0.1), decimals), label]

    def make_random_event(label, candidate_clips):
        return make_event(generator.choice(candidate_clips), generator.uniform(0, 25), generator.exponential(4), label)

    def make_predictions(jitter_seconds):
        rows = [make_random_event(generator.choice(classes), clips) for _ in range(generator.integers(1, 7))]
        for clip, onset, offset, label in reference:
            for _ in range(generator.choice(3, p=[0.2, 0.7, 0.1])):
                onset_error, duration_error = generator.normal(0, jitter_seconds, 2)
                predicted_label = label if generator.random() < 0.85 else generator.choice(classes)
                rows.append(make_event(clip, onset + onset_error, offset - onset + duration_error, predicted_label))
        return sorted(rows)

    reference = []
    while not reference or merge_overlaps(reference) != merge_overlaps(
        reference, merge_adjacent=True
    ):  # sed_scores_eval rejects adjacent events
        reference = sorted(
            make_random_event(label, clips[1:]) for label in classes for _ in range(generator.integers(2, 9))
        )
    operating_points = [make_predictions(jitter_seconds) for jitter_seconds in (0.15, 0.4, 1.5)]
    durations = pd.DataFrame({"filename": clips, "duration": generator.integers(100, 900, len(clips))})

    for subdirectory in ("points", "scores"):
        (case_directory / subdirectory).mkdir(parents=True)
    csv_options = {"sep": "\t", "index": False}
    empty_clip_rows = [[clip, None, None, None] for clip in clips if all(row[0] != clip for row in reference)]
    make_event_table(reference + empty_clip_rows).to_csv(case_directory / "reference.tsv", **csv_options)
    make_event_table(merge_overlaps(reference) + empty_clip_rows).to_csv(case_directory / "merged.tsv", **csv_options)
    durations.to_csv(case_directory / "durations.tsv", **csv_options)
    for index, operating_point in enumerate(operating_points):
        make_event_table(operating_point).to_csv(case_directory / "points" / f"{index}.tsv", **csv_options)
    edges = np.arange(61) / 2
    for clip in clips:
        scores = pd.DataFrame(generator.random((60, len(classes))) * 0.7, columns=classes)
        for _, onset, offset, label in (row for row in operating_points[1] if row[0] == clip):
            scores.loc[(edges[1:] > onset) & (edges[:-1] < offset), label] += generator.uniform(0.1, 0.7)
        scores.insert(0, "onset", edges[:-1])
        scores.insert(1, "offset", edges[1:])
        scores.round(decimals * 2 - 1).to_csv(case_directory / "scores" / clip.replace(".wav", ".tsv"), **csv_options)

    expected = {
        "tables": {
            **compute_sed_eval_metrics(reference, operating_points[0], clips, classes),
            **compute_intersection_metrics(reference, operating_points, durations),
        },
        "scores": compute_exact_psds(
            case_directory / "scores", case_directory / "merged.tsv", case_directory / "durations.tsv"
        ),
    }
    (case_directory / "expected.json").write_text(json.dumps(expected))


def write_random_cases(output_directory, first_seed, case_count):
    for seed in range(int(first_seed), int(first_seed) + int(case_count)):
        write_case(Path(output_directory) / str(seed), seed)


def print_exact_psds(scores, reference, durations):
    print(json.dumps(compute_exact_psds(scores, reference, durations)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"random_cases": write_random_cases, "score_tables": print_exact_psds}[sys.argv[1]](*sys.argv[2:])
