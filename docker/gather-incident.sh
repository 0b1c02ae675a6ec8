#!/usr/bin/env bash
# Gathers what `graphsvc diagnose` reads about Slurm jobs. It changes nothing on the cluster.
set -uo pipefail
umask 077

usage() {
  cat <<'END'
usage: gather-incident.sh [OPTION]... JOB...

The first JOB is the one in trouble. Others that ran beside it are evidence too.

  --out DIR          the new folder (default: incident-JOB)
  --prometheus URL   where the metrics are (default: $PROMETHEUS_URL; token: $PROMETHEUS_TOKEN)
  --minutes N        how far back from now, or from the job's end (default: 60)
  --add FILE         step records or another log of the first job; may be repeated
  --no-ssh           do not ask the hosts
END
}

METRICS='DCGM_FI_.*|graphsvc_(gpu|nic)_.*|(node_)?infiniband_.*|nvswitch_interface_.*'
METRICS+='|node_ethtool_.*(pause|discard|crc|err|ecn|bytes|down).*|if(HC)?(In|Out|Oper|High).*'
METRICS+='|node_disk_(reads?|writes?)_(time|completed).*|node_pressure_.*|node_uname_info'
METRICS+='|node_mountstats_nfs_operations_request.*|lustre_client_export_.*|ipmi_.*'
METRICS+='|nv(switch_)?platform_transceiver_.*|(amd_)?(gpu_.*|pcie_replay_count)'
HOSTS_AT_ONCE=32

fail() {
  printf 'gather-incident: %s\n' "$1" >&2
  exit 2
}

missing() {
  printf '%s\n' "$1" | tee -a "$out/not-gathered.txt" >&2
}

limited() {
  if command -v timeout >/dev/null; then timeout -k 5 "$@"; else "${@:2}"; fi
}

# save FILE COMMAND...: what a failing command printed is kept, as a sick host's tools often fail.
save() {
  local file=$out/$1 cause
  mkdir -p -- "${file%/*}"
  if ! cause=$(limited 300 "${@:2}" 2>&1 >"$file"); then
    cause=${cause##*$'\n'}
    missing "$1: ${cause:-the command failed or took too long}"
  fi
  [[ -s $file ]] || { rm -f -- "$file" && return 1; }
}

# The first value of a key that begins a line of `scontrol show job`.
job_field() {
  sed -n "s/^ *$2=//p" "$out/jobs/$1/scontrol.txt" 2>/dev/null | head -n 1
}

# The last value of an accounting field, for a job that the controller may have forgotten.
accounted() {
  SLURM_TIME_FORMAT=%s limited 60 sacct -X -n -P -j "$1" -o "$2" 2>/dev/null | tail -n 1
}

gather_job() {
  local log errors
  save "jobs/$1/scontrol.txt" scontrol show job -d "$1"
  save "jobs/$1/sacct.json" sacct --json -D -j "$1"
  log=$(job_field "$1" StdOut)
  errors=$(job_field "$1" StdErr)
  if [[ -z $log ]]; then
    log=$(accounted "$1" WorkDir)
    log=${log:-.}/slurm-$1.out
  fi
  save "jobs/$1/slurm-$1.out" cat -- "${log//%j/$1}"
  if [[ -n $errors && $errors != "$log" ]]; then
    save "jobs/$1/stderr.log" cat -- "${errors//%j/$1}"
  fi
}

hosts_of() {
  local list
  list=$(job_field "$1" NodeList)
  [[ -n $list && $list != '(null)' ]] || list=$(accounted "$1" NodeList)
  [[ $list =~ ^[[:alnum:]][][[:alnum:]._,-]*$ ]] && scontrol show hostnames "$list"
}

gather_host() {
  local ssh=(ssh -n -o BatchMode=yes -o ConnectTimeout=10 -o LogLevel=ERROR -- "$1")
  if ! limited 30 "${ssh[@]}" true &>/dev/null; then
    missing "hosts/$1: ssh failed"
    return
  fi
  while read -r file remote; do
    save "hosts/$1/$file" "${ssh[@]}" "PATH=\$PATH:/usr/sbin:/sbin; $remote"
  done <<'END'
dmesg.txt dmesg --time-format iso 2>/dev/null || journalctl -q -k -o short-iso
nvidia-smi-topo.txt timeout 30 nvidia-smi topo -m
nvidia-smi-q.xml timeout 30 nvidia-smi -q -x
nvlink-status.txt timeout 30 nvidia-smi nvlink -s
ibstat.txt timeout 30 ibstat
ibdev2netdev.txt timeout 30 ibdev2netdev
lldp.json timeout 30 lldpctl -f json0
END
}

gather_hosts() {
  local host job asked=0
  while read -r host; do
    [[ $host =~ ^[[:alnum:]][[:alnum:]._-]*$ ]] || continue
    ((asked++ < HOSTS_AT_ONCE)) || wait -n
    gather_host "$host" &
  done < <(for job in "${jobs[@]}"; do hosts_of "$job"; done | sort -u)
  wait
  ((asked)) || missing "hosts: Slurm names no host of these jobs"
}

gather_fabric() {
  local conf=${SLURM_CONF:-/etc/slurm/slurm.conf} file
  save ibnetdiscover.txt ibnetdiscover
  for file in topology.conf topology.yaml; do
    [[ -r ${conf%/*}/$file ]] && save "$file" cat -- "${conf%/*}/$file"
  done
}

# ask FILE PATH [CURL OPTION]...: the token goes by standard input, out of the process list.
ask() {
  save "$1" curl --silent --show-error --fail --compressed --globoff --get --header @- \
    "${@:3}" --url "${prometheus%/}/api/v1/$2" \
    <<<"${PROMETHEUS_TOKEN:+Authorization: Bearer $PROMETHEUS_TOKEN}"
}

window_end() {
  local now ended
  now=$(date +%s)
  ended=$(accounted "${jobs[0]}" End)
  [[ $ended =~ ^[0-9]+$ ]] ||
    ended=$(SLURM_TIME_FORMAT=%s limited 60 squeue -h -t all -j "${jobs[0]}" -o %e 2>/dev/null)
  # A running job's end is its time limit, which lies ahead.
  [[ $ended =~ ^[0-9]+$ ]] && ((ended + 120 < now)) && now=$((ended + 120))
  echo "$now"
}

gather_metrics() {
  local end step name window
  end=$(window_end)
  window=(--data "start=$((end - minutes * 60))" --data "end=$end")
  step=$((minutes > 1000 ? minutes * 60 / 2000 : 30))
  ask metrics/names.json label/__name__/values "${window[@]}" || return
  while read -r name; do
    # A short look-back keeps a dead host from repeating its last value for five minutes.
    ask "metrics/$name.json" query_range "${window[@]}" \
      --data "query=$name" --data "step=$step" --data lookback_delta=2m &&
      gzip -- "$out/metrics/$name.json"
  done < <(grep -oE '[[:alnum:]_:]+' "$out/metrics/names.json" | grep -xE "$METRICS")
  rm -- "$out/metrics/names.json"
}

# Slurm and most logs print local times without a zone.
zone_option() {
  local zone=${TZ:-$(readlink /etc/localtime)}
  zone=${zone##*/zoneinfo/}
  [[ $zone =~ ^[[:alpha:]]+/ ]] || zone=$(date +%z)
  [[ $(date +%z) == +0000 ]] || printf ' --timezone=%q' "$zone"
}

out='' prometheus=${PROMETHEUS_URL:-} minutes=60 use_ssh=1 jobs=() added=()
while (($#)); do
  case $1 in
    --out | --prometheus | --minutes | --add)
      (($# > 1)) || fail "$1 needs a value"
      case $1 in
        --out) out=$2 ;;
        --prometheus) prometheus=$2 ;;
        --minutes) minutes=$2 ;;
        --add) added+=("$2") ;;
      esac
      shift
      ;;
    --no-ssh) use_ssh=0 ;;
    -h | --help) usage && exit 0 ;;
    *)
      [[ $1 =~ ^[0-9]+([_+][0-9]+)?$ ]] || fail "$1 is neither a job id nor an option; see --help"
      jobs+=("$1")
      ;;
  esac
  shift
done
((${#jobs[@]})) || fail "name a job; see --help"
[[ $minutes =~ ^[1-9][0-9]{0,5}$ ]] || fail "--minutes needs a whole number above 0"
out=${out:-incident-${jobs[0]}}
[[ $out == /* ]] || out=./$out
[[ -e $out ]] && fail "$out exists already; name a new folder with --out"
mkdir -p -- "$out" 2>/dev/null || fail "cannot create $out"

save squeue.json squeue --json --all --states=all
for job in "${jobs[@]}"; do gather_job "$job"; done
for file in ${added[@]+"${added[@]}"}; do
  target=jobs/${jobs[0]}/added/${file##*/}
  # Files of one name from several folders each get a folder, as the name may carry a rank.
  while [[ -e $out/$target ]]; do target=${target%/*}/more/${file##*/}; done
  save "$target" cat -- "$file"
done
gather_fabric
((use_ssh)) && gather_hosts
if [[ -n $prometheus ]]; then gather_metrics; else missing "metrics: no --prometheus was given"; fi

find "$out" -type d -empty -delete
[[ -n $(find "$out" -type f ! -name not-gathered.txt) ]] || fail "nothing could be gathered"
printf 'graphsvc diagnose %q --job %q%s\n' "$out" "${jobs[0]}" "$(zone_option)"
