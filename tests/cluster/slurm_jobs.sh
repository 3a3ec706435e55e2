# shellcheck shell=bash
# Queries and assertions on Slurm jobs. Source it after common.sh.

get_job_field() { squeue --noheader --states all --jobs "$1" --Format "$2" | tr -d ' ' | sort -u; }
has_field_value() { [[ $(get_job_field "$1" "$2") == "$3" ]]; }

has_ended() { [[ $(get_job_field "$1" State) =~ ^(COMPLETED|FAILED|CANCELLED)$ ]]; }

expect_final_state() {
  wait_until has_ended "$1"
  has_field_value "$1" State "$2" || fail "job $1 is $(get_job_field "$1" State), expected $2"
  has_field_value "$1" RestartCnt "${3:-0}" || fail "job $1 was requeued $(get_job_field "$1" RestartCnt) times, expected ${3:-0}"
}
