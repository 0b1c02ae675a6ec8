#!/usr/bin/env bash
# Slurm's HealthCheckProgram and Prolog: asks graphsvc whether this node may start jobs.
#
# Slurm passes on no environment, so settings go in slurm-health.conf beside this file:
#
#   GRAPHSVC_URL=http://graphsvc.example:8400
#   GRAPHSVC_TOKEN_FILE=/etc/slurm/graphsvc.token    # a token with the read right
#
# Without a clear answer within 2 seconds, it changes nothing and lets the job run.
set -u
export PATH=/usr/local/bin:/usr/bin:/bin
# shellcheck source=/dev/null
. "${0%.sh}.conf" || exit 0

node=${SLURMD_NODENAME:-$(hostname -s)}
ours="graphsvc health:"

# The token stays off the command line, where every user of the node could read it.
answer=$(
  { [[ -z ${GRAPHSVC_TOKEN_FILE:-} ]] || echo "Authorization: Bearer $(<"$GRAPHSVC_TOKEN_FILE")"; } |
    curl --silent --show-error --fail --max-time 2 --header @- "${GRAPHSVC_URL%/}/admission/$node"
) || exit 0

is_prolog() { [[ ${SLURM_SCRIPT_CONTEXT:-} == prolog_slurmd ]]; }
reason() { timeout 10 sinfo --all --noheader --Node --nodes="$node" --format=%E | head -n 1; }

case $answer in
"refuse "*)
  # Someone else's drain keeps its reason, and so is never undone here.
  [[ $(reason) != none ]] ||
    timeout 10 scontrol update "nodename=$node" state=drain "reason=$ours ${answer#refuse }"
  ! is_prolog || exit 1
  ;;
admit)
  is_prolog || [[ $(reason) != "$ours"* ]] ||
    timeout 10 scontrol update "nodename=$node" state=resume
  ;;
esac
exit 0
