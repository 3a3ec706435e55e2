# For `promtool test rules`. Each rule is tested on a run that must fire it and a healthy run that must not.
rule_files: [../../monitoring/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'sed_last_batch_timestamp_seconds{run="stalled", rank="0"}', values: 0+60x5 300x20}
      - {series: 'sed_last_batch_timestamp_seconds{run="healthy", rank="0"}', values: 0+60x25}
      - {series: 'sed_last_batch_timestamp_seconds{run="healthy", rank="1"}', values: 0x25} # idle at the end of a grid
    alert_rule_test:
      - {eval_time: 14m, alertname: SedStalled}
      - eval_time: 16m
        alertname: SedStalled
        exp_alerts:
          - exp_labels: {run: stalled, severity: critical}
            exp_annotations: {summary: No rank of stalled has loaded a batch for ten minutes.}

  - interval: 1m
    input_series:
      - {series: 'up{job="sed_dist", run="dead"}', values: 1 1 0x9}
      - {series: 'up{job="sed_dist", run="healthy"}', values: 1 1 0 1x9}
    alert_rule_test:
      - {eval_time: 3m, alertname: SedDown}
      - eval_time: 5m
        alertname: SedDown
        exp_alerts:
          - exp_labels: {run: dead, severity: critical}
            exp_annotations:
              summary: "dead has failed or is unreachable. Check its log for the cause, such as a non-finite loss."

  - interval: 1m
    input_series:
      - {series: 'sed_step_loss{run="diverged", model="stage1"}', values: 0.2x20 0.9x10}
      - {series: 'sed_step_loss{run="healthy", model="stage1"}', values: 1-0.04x20 0.2x7 0.9 0.2x2}
      - {series: 'sed_job_state{run="grid", model="beta0.7_fold0"}', values: 1x20 3x10}
      - {series: 'sed_job_state{run="grid", model="beta0.7_fold1"}', values: 0x10 1x10 2x10}
    alert_rule_test:
      - {eval_time: 19m, alertname: SedDiverged}
      - eval_time: 29m
        alertname: SedDiverged
        exp_alerts:
          - exp_labels: {run: diverged, model: stage1, severity: critical}
            exp_annotations: {summary: "stage1 of diverged has failed, or its loss has tripled."}
          - exp_labels: {run: grid, model: beta0.7_fold0, severity: critical}
            exp_annotations: {summary: "beta0.7_fold0 of grid has failed, or its loss has tripled."}

  - interval: 1m
    input_series:
      - {series: 'sed_phase_seconds_total{run="a", rank="0", host="x", phase="compute"}', values: 0+30x20}
      - {series: 'sed_phase_seconds_total{run="a", rank="0", host="x", phase="all_reduce"}', values: 0+30x20}
      - {series: 'sed_phase_seconds_total{run="a", rank="1", host="y", phase="compute"}', values: 0+60x20}
      - {series: 'sed_phase_seconds_total{run="a", rank="2", host="z", phase="compute"}', values: 0+60x20}
      - {series: 'sed_clips_total{run="a", rank="0", host="x"}', values: 0+100x20}
      - {series: 'sed_clips_total{run="a", rank="1", host="y"}', values: 0+100x20}
      - {series: 'sed_clips_total{run="a", rank="2", host="z"}', values: 0+200x20} # processes twice as many clips
      - {series: 'sed_stage{run="a", rank="0", host="x"}', values: 1x20}
      - {series: 'sed_stage{run="a", rank="1", host="y"}', values: 1x20}
      - {series: 'sed_stage{run="a", rank="2", host="z"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: SedStragglingRank}
      - eval_time: 15m
        alertname: SedStragglingRank
        exp_alerts:
          - exp_labels: {run: a, rank: 1, host: y, severity: warning}
            exp_annotations: {summary: "Rank 1 of a, on y, is over 30% slower per clip than the median rank."}

  - interval: 1m
    input_series:
      - {series: 'sed_checkpoint_age_seconds{run="late", rank="0"}', values: 0+60x30}
      - {series: 'sed_checkpoint_interval_seconds{run="late", rank="0"}', values: 300x30}
      - {series: 'sed_checkpoint_age_seconds{run="healthy", rank="0"}', values: 0+60x30}
      - {series: 'sed_checkpoint_interval_seconds{run="healthy", rank="0"}', values: 3600x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: SedOldCheckpoint}
      - eval_time: 22m
        alertname: SedOldCheckpoint
        exp_alerts:
          - exp_labels: {run: late, rank: 0, severity: warning}
            exp_annotations: {summary: Rank 0 of late has not saved a checkpoint for over twice the checkpoint interval.}
