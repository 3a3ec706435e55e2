#pragma once

#include "experiment/run.h"

// The functions that stage_table.cpp refers to, and those that the stages share.
namespace sed {

void train_stage1(const RunContext& run);

bool should_write_pseudo_labels(const RunContext& run);
void write_pseudo_labels(const RunContext& run);

/// Resets the jobs that failed or have corrupt outputs, and returns whether any job is incomplete.
bool prepare_stage2_jobs(const RunContext& run);
void train_stage2(const RunContext& run);

/// False if the set of succeeded jobs has changed, as when a failed job is retried.
bool is_ensemble_up_to_date(const RunContext& run);
void select_ensemble(const RunContext& run);

bool should_distil_ensemble(const RunContext& run);
void distil_ensemble(const RunContext& run);

bool is_report_up_to_date(const RunContext& run);
void write_report(const RunContext& run);

/// Reads the stored pseudo-labels [weak and unlabelled clips, output frames, classes]: uint8 values of 0 or 1, or fp16
/// probabilities.
at::Tensor load_pseudo_labels(const RunContext& run);

/// Returns the pseudo-labels that the ensemble `members` predicts, in the format of `load_pseudo_labels`. Collective:
/// every rank must call it.
at::Tensor compute_pseudo_labels(const RunContext& run, const std::vector<Network>& members);

/// Returns the jobs listed in `ensemble`, in the listed order.
std::vector<Stage2Job> get_ensemble_members(const RunContext& run, const EnsembleResult& ensemble);

/// Returns the mean of the stored frame probabilities of `members`, keyed by evaluation dataset name.
NamedTensors compute_ensemble_scores(const std::vector<Stage2Job>& members);

}  // namespace sed
