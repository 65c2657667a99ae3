#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Trains, calibrates and tests a detector on your own recordings. `spoofkit check WORK/models/SYSTEM.h5 FILE` uses it.
#
#   --corpus DIR       holds the directories `real` and `fake`; or give --real DIR and --fake DIR
#   --work DIR         receives everything that is written; a rerun skips what is up to date
#   --speakers FILE    `file speaker` lines (default: the subdirectories name the speakers)
#   --fake-layout L    what the subdirectories of `fake` name: speaker, kind, kind/speaker or speaker/kind
#   --real-layout L    what those of `real` name: speaker, other/speaker or other (default for both: detected)
#   --systems A,B      of ensemble (the default), lfcc-gmm and the LA recipe's others; with the `neural` extra also ssl
#   --rate HZ          the sample rate of the features; 8000 suits phone calls, and rules out networks (default: 16000)
#   --channel N        the channel to take from each recording, counted from 0
#   --silence S        trim (the default) or keep leading and trailing silence when calibrating and scoring
#   --components N     Gaussians per class (64), and --iters N, EM iterations (10)
#   --ssl-model M      a hub name or a directory (facebook/wav2vec2-base-960h), and --ssl-layers A,B (2,3,4)
#   --about TEXT       what `spoofkit check` calls these recordings when it quotes error rates
#   --bootstrap N      bootstrap replicates for the intervals (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 train, 2 score, 3 report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --real genuine --fake cloned --work exp

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="real fake speakers fake_layout real_layout rate channel silence title about"
# shellcheck source=recipes/countermeasures.sh
source "$recipes/countermeasures.sh"
systems=ensemble conditions=clean components=64 silence=trim title="Your own recordings"
real='' fake='' speakers='' fake_layout='' real_layout='' channel='' about=''
if [[ " $* " = *" --corpus"* ]]; then options+=" corpus"; fi # parse_options requires --corpus only if it is listed
parse_options "$@"
check_systems "$all_systems"
check_silence_option
[ "$conditions" = clean ] || exit_with_usage_error "this recipe has only the condition clean"
case ${corpus:+corpus}${real:+real}${fake:+fake} in
  corpus | realfake) ;;
  *) exit_with_usage_error "give --corpus, or both --real and --fake" ;;
esac
about=${about:-"the recordings in $(basename "${corpus:-$real}")${fake:+ and $(basename "$fake")}"}

if begin_stage 0 "prepare, split and audit the data"; then
  check_networks
  unsplit=$work/data/all
  spoofkit prepare-data ${fake:+--fake "$fake"} ${speakers:+--speakers "$speakers"} \
    ${fake_layout:+--fake-layout "$fake_layout"} ${real_layout:+--real-layout "$real_layout"} \
    own "${corpus:-$real}" "$unsplit"
  if [ -n "$channel" ]; then
    run_step apply-channel --through mono --channel "$channel" "$unsplit" "$unsplit.mono"
    unsplit+=.mono
  fi
  spoofkit split-data ${nj:+--nj "$nj"} --fewest 5 --seed "$seed" "$unsplit" "$work/data"
  audit_data "$work/data/train" "$work/data/dev" "$work/data/test" # decodes every file, so bad audio is reported early
fi

if begin_stage 1 "train and calibrate"; then
  for system in $systems; do train_system "$system" clean; done
fi

if begin_stage 2 "score"; then
  for system in $systems; do
    scores=$work/scores/clean/test/$system.txt
    run_step score "$(get_calibrated_path "$system" clean)" "$work/data/test" "$scores"
    publish_system "$system" clean test "$scores"
  done
fi

if begin_stage 3 "evaluate and report"; then
  evaluate_systems test clean --key "$work/data/test" --threshold 0
  model_paths=()
  for system in $systems; do model_paths+=("$(get_model_path "$system" clean)"); done
  write_report "${model_paths[@]}"
  echo "Next: spoofkit check ${model_paths[0]} FILE" >&2
fi
