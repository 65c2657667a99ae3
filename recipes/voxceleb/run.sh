#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Speaker verification on the trial lists of VoxCeleb1. Prints the EER, and min DCF at target priors of 0.01 and 0.05.
#
#   --corpus DIR       holds the unpacked `wav` directories and the trial lists, from https://mm.kaist.ac.kr/datasets/voxceleb
#   --keys DIR         the trial lists, if they are elsewhere
#   --work DIR         receives everything that is written; a rerun skips what is up to date
#   --systems A,B      ivector, trained here (the default); voice; with the `neural` extra also ecapa
#   --model FILE       also score this model for `enroll`, as the system `custom`
#   --lists A,B        of O, E, H, O-cleaned, E-cleaned and H-cleaned (default: all that are present and held out)
#   --train-data DIR   a data directory to train ivector on (default: VoxCeleb1 dev, whose speakers are in E and H)
#   --components N     Gaussians of the UBM (512), --iters N, EM iterations (10), and --rank N, of i-vectors (400)
#   --bootstrap N      bootstrap draws for the intervals (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 train, 2 score, 3 submit and report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus voxceleb1 --work exp --systems ivector,ecapa --lists O-cleaned

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="corpus keys model lists train_data components iters title"
# shellcheck source=recipes/verifiers.sh
source "$recipes/verifiers.sh"
systems=ivector conditions=clean keys='' model='' lists='' train_data='' components=512 iters=10 title="VoxCeleb recipe"
parse_options "$@"
add_custom_system
check_systems "ivector voice ecapa custom"
check_clean_condition
data=$work/data

# VoxCeleb1 dev is among the training data of the published networks in `ecapa` and `voice`.
held_out_lists="O O-cleaned E E-cleaned H H-cleaned"
for system in $systems; do
  case $system in
    ecapa | voice) held_out_lists="O O-cleaned" ;;
    ivector) [ -n "$train_data" ] || held_out_lists="O O-cleaned" ;;
  esac
done
for list in ${lists//,/ }; do
  is_in_list "$list" "O O-cleaned E E-cleaned H H-cleaned" || exit_with_usage_error "unknown list $list"
  is_in_list "$list" "$held_out_lists" ||
    exit_with_usage_error "$list has VoxCeleb1's dev speakers, who train ecapa and voice, and ivector unless --train-data is given"
done

# get_list_directory LIST
get_list_directory() { if [[ $1 = O* ]]; then echo "$data/test"; else echo "$data/all"; fi; }

# get_trials_path LIST
get_trials_path() { echo "$(get_list_directory "$1")/trials.$1"; }

if begin_stage 0 "prepare the data"; then spoofkit prepare-data ${keys:+--keys "$keys"} voxceleb1 "$corpus" "$data"; fi

selected_lists=''
for list in ${lists//,/ }; do
  [ -f "$(get_trials_path "$list")" ] || { echo "Error: $corpus lacks the list $list, or its audio." >&2 && exit 1; }
  selected_lists+=" $list"
done
if [ -z "$lists" ]; then
  for list in $held_out_lists; do [ ! -f "$(get_trials_path "$list")" ] || selected_lists+=" $list"; done
fi

if begin_stage 1 "train" && is_in_list ivector "$systems"; then
  [ -n "$train_data" ] || [ -d "$data/dev" ] || exit_with_usage_error "ivector needs vox1_dev_wav.zip, or --train-data"
  train_ivector_verifier "${train_data:-$data/dev}"
fi

if begin_stage 2 "enrol and score"; then
  for list in $selected_lists; do
    directory=$(get_list_directory "$list")
    for system in $systems; do
      verifier=$system
      [ "$system" != custom ] || verifier=$model
      score_verifier "$verifier" "$directory/enrol.$list" "$directory" "$(get_trials_path "$list")" "$directory" \
        "$work/scores/clean/$list/$system.txt"
    done
  done
fi

if begin_stage 3 "write the submissions, evaluate and report"; then
  for list in $selected_lists; do
    for system in $systems; do
      write_submission voxsrc "$(get_trials_path "$list")" "$work/scores/clean/$list/$system.txt" "$work/submissions/$system/$list.txt"
    done
    evaluate_systems "$list" clean --scorer voxsrc --key "$(get_trials_path "$list")"
    scored_as=clean evaluate_systems "$list" prior-0.05 --scorer voxsrc --key "$(get_trials_path "$list")" --p-target 0.05
  done
  write_report --setting "trial lists=${selected_lists# }"
fi
