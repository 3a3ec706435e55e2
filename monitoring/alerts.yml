groups:
  - name: sed_dist
    rules:
      - alert: SedStalled
        expr: time() - max by (run) (sed_last_batch_timestamp_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: "No rank of {{ $labels.run }} has loaded a batch for ten minutes."

      # A rank deletes its target file on a clean exit. The file remains if the rank fails or is killed.
      - alert: SedDown
        expr: max by (run) (up{job="sed_dist"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} has failed or is unreachable. Check its log for the cause, such as a non-finite loss."

      - alert: SedDiverged
        expr: >-
          max by (run, model) (sed_job_state) == 3
          or max by (run, model) (
            avg_over_time(sed_step_loss[5m]) > 3 * min_over_time(avg_over_time(sed_step_loss[5m])[2h:1m]))
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} of {{ $labels.run }} has failed, or its loss has tripled."

      # Data loading and compute seconds per clip, excluding all-reduce. Stage 1 only: stage 2's ranks are independent.
      - record: sed:own_seconds_per_clip
        expr: >-
          sum without (phase) (rate(sed_phase_seconds_total{phase=~"data|compute"}[5m]))
          / (rate(sed_clips_total[5m]) > 0)
          and sed_stage == 1
      - alert: SedStragglingRank
        expr: sed:own_seconds_per_clip > on (run) group_left 1.3 * quantile by (run) (0.5, sed:own_seconds_per_clip)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rank {{ $labels.rank }} of {{ $labels.run }}, on {{ $labels.host }}, is over 30% slower per clip than the median rank."

      - alert: SedOldCheckpoint
        expr: sed_checkpoint_age_seconds > 2 * sed_checkpoint_interval_seconds + 600
        labels: {severity: warning}
        annotations:
          summary: "Rank {{ $labels.rank }} of {{ $labels.run }} has not saved a checkpoint for over twice the checkpoint interval."
