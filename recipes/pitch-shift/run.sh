#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --acoustics DIR --work DIR [OPTIONS]
# Rebuilds the built-in system `pitch-shift` as WORK/models/pitch-shift.h5. It needs the `neural` extra, and the
# programs sox, soundstretch and rubberband.
#
#   --corpus DIR       the field set: a data directory with utt2label, utt2origin and utt2use
#   --acoustics DIR    recordings in rooms/ and microphones/ (impulse responses) and in noise/
#   --work DIR         for everything that is written; a rerun skips what exists
#   --conditions A,B   of the test: clean, or a transform of `apply-channel` (clean,gsm,mp3)
#   --bootstrap N      bootstrap replicates (1000)
#   --stage N          start at, and --stop-stage N, stop after: 0 examples, 1 train, 2 calibrate, 3 test
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus field --acoustics acoustics --work exp

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

systems=pitch-shift conditions="clean gsm mp3" title="The built-in pitch-shift system"
acoustics='' options="corpus acoustics"
parse_options "$@"
check_systems pitch-shift
[ -n "$acoustics" ] || exit_with_usage_error "--acoustics is required"
is_in_list clean "$conditions" || exit_with_usage_error "--conditions must include clean"
data=$work/data parts=$work/parts model=$work/models/pitch-shift.h5

# run_script NAME ARGUMENT...
run_script() { "${SPOOFKIT_PYTHON:-python3}" "$recipes/pitch-shift/$1.py" "${@:2}"; }

if begin_stage 0 "shift and degrade the field recordings"; then
  for tool in sox soundstretch rubberband; do
    command -v "$tool" >/dev/null || exit_with_usage_error "the program $tool is not on the PATH; install it"
  done
  for part in train dev test; do
    [ -f "$data/$part/wav.scp" ] || run_script make_examples "$corpus" "$acoustics" "$part" "$data/$part"
  done
fi

if begin_stage 1 "train"; then
  run_step extract-feats --type shift-frames "$data/train" "$work/feats/train.h5"
  mkdir -p "$parts"
  [ "$parts/estimator.h5" -nt "$work/feats/train.h5" ] ||
    run_script train_network "$data/train" "$work/feats/train.h5" "$parts/shift-network.h5" "$parts/estimator.h5"
fi

if begin_stage 2 "calibrate"; then
  run_step calibrate --about "field speech from other sources than in training, clean and through channels" \
    --shift "$parts/estimator.h5" "$parts/shift-network.h5" "$data/dev" "$parts/calibrated.h5"
  [ "$parts/system.h5" -nt "$parts/calibrated.h5" ] || run_script finish_system "$parts/calibrated.h5" "$parts/system.h5"
fi

if begin_stage 3 "test"; then
  for condition in $conditions; do
    test_directory=$data/test
    if [ "$condition" != clean ]; then
      test_directory=$data/test.$condition
      run_step apply-channel --through "$condition" "$data/test" "$test_directory"
    fi
    run_step score "$parts/system.h5" "$test_directory" "$work/scores/$condition/test/pitch-shift.txt"
    evaluate_systems test "$condition" --key "$data/test" --by attack
  done
  spoofkit step "$work/stamps" record-test --key "$data/test" \
    --about "field speech from unseen sources, shifted by 2 to 8 semitones by SoX, SoundTouch and Rubber Band" \
    "$parts/system.h5" "$work/scores/clean/test/pitch-shift.txt" "$model"
  write_report "$model"
fi
