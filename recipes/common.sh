# shellcheck shell=bash
# The functions that all recipes share. A recipe sets its options' defaults, names them in `options`, and calls parse_options.

set -euo pipefail

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034
conf=$(dirname "$recipes")/conf
corpus='' work='' systems='' conditions='' noise_dir='' note='' nj='' cluster='' stage=0 stop_stage=99 seed=0 bootstrap=1000
options='' results=()
# shellcheck disable=SC2034
title="spoofkit report"

# `spoofkit run` names its own interpreter, so that the recipe works where that is not on the PATH.
program=(spoofkit)
[ -z "${SPOOFKIT_PYTHON:-}" ] || program=("$SPOOFKIT_PYTHON" -P -m spoofkit)

# File descriptor 9 holds the lock of the work directory. Commands do not inherit it, so the lock ends with the shell.
spoofkit() { command "${program[@]}" "$@" 9>&-; }

print_usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0"; }

exit_with_usage_error() {
  echo "Error: $1. See --help." >&2
  exit 2
}

# parse_options ARGUMENT...: sets the variable of each option, and locks the work directory
parse_options() {
  local name value arguments=("$@")
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) print_usage && exit 0 ;;
      --*=*) name=${1%%=*} value=${1#*=} ;;
      --*) [ $# -gt 1 ] || exit_with_usage_error "$1 needs a value" && name=$1 value=$2 && shift ;;
      *) exit_with_usage_error "unexpected argument $1" ;;
    esac
    shift
    name=${name#--} && name=${name//-/_}
    is_in_list "$name" "work systems conditions noise_dir note nj cluster stage stop_stage seed bootstrap $options" ||
      exit_with_usage_error "unknown option --${name//_/-}"
    case $name in
      nj | stage | stop_stage | seed | bootstrap | components | iters | rank | epochs | fine_tune | rate | channel)
        [[ $value =~ ^[0-9]+$ ]] || exit_with_usage_error "--${name//_/-} takes a whole number, not '$value'" ;;
      systems | conditions) value=${value//,/ } ;;
    esac
    printf -v "$name" %s "$value"
  done
  [ -n "$work" ] || exit_with_usage_error "--work is required"
  [ -n "$corpus" ] || ! is_in_list corpus "$options" || exit_with_usage_error "--corpus is required"
  [[ $systems = *[a-z]* && $conditions = *[a-z]* ]] || exit_with_usage_error "--systems and --conditions cannot be empty"
  [ "$stage" -eq 0 ] || [ -d "$work" ] || exit_with_usage_error "--stage $stage needs the earlier stages, and $work does not exist"
  lock_work_directory
  if [ -n "$cluster" ] && [ -z "${SPOOFKIT_RECIPE:-}" ]; then # restart the recipe under workers that all steps share
    export SPOOFKIT_RECIPE=starting
    exec "${program[@]}" with-cluster "$cluster" bash "$0" "${arguments[@]}"
  fi
  export SPOOFKIT_RECIPE=$$
  set -f # names are split on spaces, and never expanded
}

# A run that created $work and wrote nothing but its lock leaves no directory behind.
remove_unused_work_directory() {
  [ "$(ls -A -- "$work" 2>/dev/null)" != .lock ] || { rm -f -- "$work/.lock" && rmdir -- "$work"; } || true
}

# Fails if another run is using $work. A recipe that this one starts in the same directory runs under the same lock.
lock_work_directory() {
  [ ! "$work" -ef "${SPOOFKIT_LOCKED_DIRECTORY:-}" ] || return 0
  [ -d "$work" ] || { mkdir -p -- "$work" && trap remove_unused_work_directory EXIT; }
  exec 9>>"$work/.lock"
  spoofkit step --lock "$work" <&9
  SPOOFKIT_LOCKED_DIRECTORY=$(CDPATH='' cd -- "$work" && pwd)
  export SPOOFKIT_LOCKED_DIRECTORY
}

# is_in_list WORD "WORD..."
is_in_list() { [[ $1 != *" "* && " $2 " = *" $1 "* ]]; }

# check_systems "SYSTEM...": fails unless each of --systems is in that list
check_systems() {
  local system
  for system in $systems; do
    is_in_list "$system" "$1" || exit_with_usage_error "unknown system $system; choose from ${1// /, }"
  done
}

check_clean_condition() { [ "$conditions" = clean ] || exit_with_usage_error "this recipe has only the condition clean"; }

# Adds the system `custom` to --systems if --model is given.
add_custom_system() {
  if is_in_list custom "$systems"; then
    [ -n "${model:-}" ] || exit_with_usage_error "the system custom needs --model"
  elif [ -n "${model:-}" ]; then
    systems+=" custom"
  fi
}

is_noise_condition() { [[ $1 =~ ^(white|babble)--?[0-9]+(\.[0-9]+)?$ ]]; }

# begin_stage N TITLE: succeeds, and logs the title, if stage N is to run
begin_stage() {
  [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "== Stage $1: $2" >&2
}

# Runs a command over utterances, unless its output, the last argument, is up to date.
run_step() { spoofkit step "$work/stamps" "$1" ${nj:+--nj "$nj"} "${@:2}"; }

# add_noise NOISE-SNR CLEAN NOISY, with babble from the training speakers
add_noise() {
  local kind=${1%%-*} noise
  noise=(--noise "$kind")
  if [ -n "$noise_dir" ]; then
    noise=(--noise "$noise_dir/$kind.wav")
  elif [ "$kind" = babble ]; then
    noise+=(--babble-from "$work/data/train")
  fi
  run_step add-noise "${noise[@]}" --snr="${1#*-}" --sample-frequency "${rate:-16000}" --seed "$seed" "$2" "$3"
}

# publish_untested_system CALIBRATED MODEL: for a run that will not test the system
publish_untested_system() {
  [ "$2" -nt "$1" ] || { mkdir -p "$(dirname "$2")" && cp "$1" "$2.new" && mv "$2.new" "$2"; }
}

# audit_data [OPTION...] AUDIO...: writes WORK/audit.json
audit_data() {
  spoofkit step --makes "$work/audit.json" "$work/stamps" audit ${nj:+--nj "$nj"} --save "$work/audit.json" "$@" >&2
}

# evaluate_systems SET CONDITION [OPTION...]: all systems side by side, from WORK/scores/CONDITION/SET/SYSTEM.txt.
# `scored_as` names another directory than CONDITION.
evaluate_systems() {
  local metrics_path=$work/metrics/$1.$2.json score_paths=() system
  for system in $systems; do score_paths+=("$work/scores/${scored_as:-$2}/$1/$system.txt"); done
  evaluate_scores "$metrics_path" "$@" "${score_paths[@]}"
}

# evaluate_scores JSON SET CONDITION [OPTION...] SCORES...
evaluate_scores() {
  spoofkit step --makes "$1" "$work/stamps" eval-metrics --set "$2" --condition "$3" \
    --bootstrap "$bootstrap" --seed "$seed" --save "$1" "${@:4}"
  results+=("$1")
}

# write_submission FORMAT KEY [OPTION...] SCORES OUTPUT
write_submission() { spoofkit step "$work/stamps" write-submission --format "$1" --key "$2" "${@:3}"; }

# write_report [OPTION...] [MODEL...]: prints the table of what `evaluate_systems` has measured
write_report() {
  local report_arguments=() name
  for name in $options systems conditions noise_dir seed; do
    [ -z "${!name}" ] || [ "$name" = title ] || report_arguments+=(--setting "--${name//_/-}=${!name}")
  done
  [ ! -f "$work/audit.json" ] || report_arguments+=("$work/audit.json")
  spoofkit report --title "$title" ${note:+--note "$note"} ${nj:+--nj "$nj"} --table "$work/results.tsv" \
    "${report_arguments[@]}" ${results[@]+"${results[@]}"} "$@" "$work/report.html"
}
