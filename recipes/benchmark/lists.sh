# shellcheck shell=bash disable=SC2154,SC2034
# Reads the repeatable options of the benchmark recipe into parallel arrays, in which paths may hold spaces.

corpus_names=() corpus_paths=()
system_names=() models=() score_paths=() # a system has either a model or a score path; the other is empty
condition_names=() channels=()
report_arguments=()

# read_lists ARGUMENT...: the arguments that parse_options has accepted
read_lists() {
  local flag value item items
  while [ $# -gt 0 ]; do
    case $1 in
      *=*) flag=${1%%=*} value=${1#*=} && shift ;;
      *) flag=$1 value=$2 && shift 2 ;;
    esac
    is_in_list "$flag" "--corpus --systems --scores --conditions --trained-on" || continue
    [ -n "$value" ] || exit_with_usage_error "$flag cannot be empty"
    items=("$value")
    is_one_path "$value" || IFS=, read -r -a items <<<"$value"
    for item in "${items[@]}"; do
      item=${item# }
      [ -z "$item" ] || add_item "$flag" "$item"
    done
  done
  [ ${#corpus_names[@]} -gt 0 ] || exit_with_usage_error "--corpus names no corpus"
  [ ${#system_names[@]} -gt 0 ] || add_item --systems general
  [ ${#condition_names[@]} -gt 0 ] || add_item --conditions clean
  check_unique_names corpus "${corpus_names[@]}"
  check_unique_names system "${system_names[@]}"
  check_unique_names condition "${condition_names[@]}"
}

# is_one_path [NAME=]PATH: the path exists, so any comma is a part of it
is_one_path() { [ -e "$1" ] || [[ ${1%%=*} != *,* && -e ${1#*=} ]]; }

# add_item FLAG [NAME=]VALUE
add_item() {
  local name='' value=$2 name_pattern='^([^=:/]+)=(.+)$'
  if [ ! -e "$2" ] && [[ $2 =~ $name_pattern ]]; then name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}; fi
  if [[ $value = \~/* ]]; then value=$HOME${value#\~}; fi # the shell expands no tilde after a comma
  [[ $name != .* ]] || exit_with_usage_error "$1 $2: a name cannot start with a dot"
  report_arguments+=(--setting "$1=$2")
  case $1 in
    --corpus) add_corpus "$name" "$value" ;;
    --conditions) add_condition "$name" "$value" ;;
    --systems)
      [ -n "$name" ] || name=$(get_file_stem "$value")
      system_names+=("$name") models+=("$value") score_paths+=('')
      ;;
    --scores)
      [ -e "$value" ] || exit_with_usage_error "--scores $value: no such file or directory"
      system_names+=("${name:-$(get_file_stem "$value")}") models+=('') score_paths+=("$value")
      ;;
    --trained-on)
      [ -n "$name" ] || exit_with_usage_error "--trained-on takes SYSTEM=CORPUS, not '$2'"
      report_arguments+=(--trained-on "$name" "$value")
      ;;
  esac
}

# add_corpus NAME PATH: the name may be empty. A directory of data directories adds each one that has labels.
add_corpus() {
  local count=${#corpus_names[@]} directory
  [ -e "$2" ] || exit_with_usage_error "--corpus $2: no such file or directory"
  if [ -f "$2" ] || has_labels "$2" || has_class_directories "$2"; then
    corpus_names+=("${1:-$(get_file_stem "$2")}") corpus_paths+=("$2")
    return
  fi
  set +f
  for directory in "${2%/}"/*; do
    if has_labels "$directory" || has_class_directories "$directory"; then
      corpus_names+=("${1:+$1-}${directory##*/}") corpus_paths+=("$directory")
    fi
  done
  set -f
  [ ${#corpus_names[@]} -gt "$count" ] ||
    exit_with_usage_error "--corpus $2: has no utt2label; make a data directory with \`spoofkit prepare-data\`"
}

# add_condition NAME CONDITION: the name may be empty
add_condition() {
  local name=${1:-${2//[\/:=]/-}}
  [ "$name" != clean ] || [ "$2" = clean ] || exit_with_usage_error "the name clean is for unprocessed audio"
  if is_noise_condition "$2" && [[ $2 = babble-* && -z $noise_dir$babble_from ]]; then
    exit_with_usage_error "the condition $2 needs --babble-from or --noise-dir"
  fi
  condition_names+=("$name") channels+=("$2")
}

has_labels() { [ -f "$1/utt2label" ] || [ -f "$1/utt2label.gz" ]; }

has_class_directories() { ! has_labels "$1" && [ -d "$1/real" ] && [ -d "$1/fake" ]; }

# get_file_stem PATH: the last component, without the extension of a file
get_file_stem() {
  local name
  if [ -d "$1" ]; then name=$(CDPATH='' cd -- "$1" && pwd); else name=$1; fi
  name=${name##*/}
  if [ -f "$1" ]; then name=${name%.*}; fi
  printf '%s\n' "$name"
}

# check_unique_names NOUN NAME...: names are file names too, and some file systems ignore letter case
check_unique_names() {
  local repeated_name
  repeated_name=$(printf '%s\n' "${@:2}" | tr '[:upper:]' '[:lower:]' | sort | uniq -d | sed -n 1p)
  [ -z "$repeated_name" ] || exit_with_usage_error "the $1 name $repeated_name occurs twice; name each as NAME=VALUE"
}
