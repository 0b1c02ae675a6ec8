#!/usr/bin/env bash
# Runs a command in a Slurm batch job. If it fails, graphsvc decides whether the job is requeued.
#
#   exec requeue-or-stop.sh srun --label torchrun train.py     # the batch script's last line
#
# GRAPHSVC_MAX_RESTARTS (default 3) limits the requeues. The verdict is saved beside the job's output.
set -uo pipefail

job=${SLURM_JOB_ID:?run this inside a Slurm job}
# The bare id of an array's last task would mean the whole array.
task=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
task=${task:-$job}
restarts=${SLURM_RESTART_COUNT:-0}
verdict=graphsvc-$job-$restarts.json
folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT

say() { printf 'requeue-or-stop: %s\n' "$*" >&2; }

"$@" 2>&1 | tee "$folder/slurm-$job.out"
status=${PIPESTATUS[0]}
((status)) || exit 0

scontrol show job "$task" >"$folder/scontrol.txt"
if ! graphsvc diagnose "$folder" --job "$job" --cluster "job-$job" --json >"$verdict"; then
  say "no verdict, so the job stops"
  exit "$status"
fi
{ read -r step; read -r hosts; read -r what; } < <(python3 -c '
import json, sys
step = json.load(sys.stdin)["jobs"][0]["next_step"] or {"do": "none", "exclude_hosts": [], "what": ""}
print(step["do"], ",".join(step["exclude_hosts"]), step["what"], sep="\n")' <"$verdict")
say "$step${hosts:+ $hosts}: $what (see $verdict)"
[[ $step == restart* ]] || exit "$status"
if ((restarts >= ${GRAPHSVC_MAX_RESTARTS:-3})); then
  say "it has been requeued $restarts times, so the job stops"
  exit "$status"
fi

# Only a waiting job's hosts can be changed, so this must outlive the SIGTERM of its own requeue.
trap '' TERM
scontrol requeue "$task" || exit "$status"
if [[ -n $hosts ]]; then
  earlier=$(grep -oP 'ExcNodeList=\K[^ (]+' "$folder/scontrol.txt")
  scontrol update "JobId=$task" "ExcNodeList=$hosts${earlier:+,$earlier}"
fi
exit "$status"
