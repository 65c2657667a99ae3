# shellcheck shell=bash disable=SC2154,SC2034
# What the recipes of ASVspoof 2019 PA, 2021 and 5 share. A system is one of countermeasures.sh, which is trained on
# WORK/data/train and calibrated on WORK/data/dev, or is ready to score: `general`, or `custom` for --model.

# shellcheck source=recipes/countermeasures.sh
source "$recipes/countermeasures.sh"
systems="lfcc-gmm cqcc-gmm" conditions=clean model='' about=''
options+=" corpus model silence title about"

# Checks the options, and sets `trained_systems`.
check_challenge_options() {
  local system
  add_custom_system
  check_systems "$all_systems general custom"
  check_silence_option
  check_clean_condition
  trained_systems=''
  for system in $systems; do
    is_in_list "$system" "general custom" || trained_systems+=" $system"
  done
}

# require_data PATH REMEDY: fails unless WORK/data/PATH exists
require_data() { [ -e "$work/data/$1" ] || { echo "Error: $2." >&2 && exit 1; }; }

# get_scoring_model SYSTEM
get_scoring_model() {
  case $1 in
    general) echo general ;;
    custom) echo "$model" ;;
    *) get_calibrated_path "$1" clean ;;
  esac
}

# get_scores_path SYSTEM PART
get_scores_path() { echo "$work/scores/clean/$2/$1.txt"; }

# publish_untested SYSTEM
publish_untested() { publish_untested_system "$(get_calibrated_path "$1" clean)" "$(get_model_path "$1" clean)"; }

train_systems() {
  local system
  for system in $trained_systems; do
    train_system "$system" clean
    [ "$stop_stage" -ge 2 ] || publish_untested "$system"
  done
}

# score_systems "PART...": each trained system's file records its test on the last part, unless that is dev
score_systems() {
  local system part
  for system in $systems; do
    for part in $1; do
      run_step score "$(get_scoring_model "$system")" "$work/data/$part" "$(get_scores_path "$system" "$part")"
    done
    is_in_list "$system" "$trained_systems" || continue
    if [ "$part" = dev ]; then
      publish_untested "$system"
    else
      publish_system "$system" clean "$part" "$(get_scores_path "$system" "$part")"
    fi
  done
}

# write_submissions FORMAT PART FILE_NAME: writes WORK/submissions/SYSTEM/FILE_NAME
write_submissions() {
  local system
  for system in $systems; do
    write_submission "$1" "$work/data/$2" "$(get_scores_path "$system" "$2")" "$work/submissions/$system/$3"
  done
}

# list_breakdowns PART "BREAKDOWN...": prints, for --by, each COLUMN or COLUMN:COLUMN whose tables the part has
list_breakdowns() {
  local breakdown available=attack
  for breakdown in $2; do
    if [ -f "$work/data/$1/utt2${breakdown%:*}" ] && [ -f "$work/data/$1/utt2${breakdown#*:}" ]; then available+=,$breakdown; fi
  done
  echo "$available"
}

write_challenge_report() {
  local system model_paths=()
  for system in $trained_systems; do model_paths+=("$(get_model_path "$system" clean)"); done
  write_report ${model_paths[@]+"${model_paths[@]}"}
}
