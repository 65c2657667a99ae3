#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Speaker verification on TIMIT, clean and in noise. Nine sentences enrol and one is tested, in ten-fold rotation.
#
#   --corpus DIR       holds TRAIN and TEST; TIMIT is at https://catalog.ldc.upenn.edu/LDC93S1
#   --work DIR         the output directory; a rerun skips steps that are up to date
#   --systems A,B      of mfcc-ubm, acoustic, nonlinear, chaotic, chaotic-pooled, ivector, ivector-cosine, robust (all)
#   --conditions A,B   clean, white-SNR or babble-SNR (default: clean, and both noises from 0 to 30 dB in steps of 5)
#   --noise-dir DIR    recordings white.wav and babble.wav, such as NOISEX-92's, in place of generated test noise
#   --components N     Gaussians in the paper's UBMs (512), --iters N, EM iterations (10), and --rank N of i-vectors (100)
#   --bootstrap N      bootstrap resamples for confidence intervals (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 conditions, 2 train, 3 score, 4 report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus TIMIT --work exp --noise-dir noisex --systems chaotic,ivector

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

all_systems="mfcc-ubm acoustic nonlinear chaotic chaotic-pooled ivector ivector-cosine robust"
systems=$all_systems
conditions="clean $(echo {white,babble}-{30,25,20,15,10,5,0})"
components=512
iters=10
rank=100
title="TIMIT recipe"
options="corpus components iters rank title"
parse_options "$@"
check_systems "$all_systems"
for condition in $conditions; do
  [ "$condition" = clean ] || is_noise_condition "$condition" || exit_with_usage_error "unknown condition $condition"
done
data=$work/data
models=$work/models
extracted_archives=''

# shellcheck source=recipes/timit/robust.sh
source "$recipes/timit/robust.sh"

# extract_system_features SYSTEM SET: writes that system's features of $data/SET, and sets $features_path.
# The nonlinear measures are slow, so they are computed once, and joined or pooled for the other systems.
extract_system_features() {
  local name=$1 acoustic_path
  case $1 in mfcc-ubm | ivector*) name=mfcc-speaker ;; esac
  is_in_list "$name.$2" "$extracted_archives" || case $name in
    chaotic | chaotic-pooled)
      extract_system_features "${name/chaotic/acoustic}" "$2" && acoustic_path=$features_path
      extract_system_features "${name/chaotic/nonlinear}" "$2"
      run_step fuse --method concat "$acoustic_path" "$features_path" "$work/feats/$name.$2.h5"
      ;;
    *-pooled)
      extract_system_features "${name%-pooled}" "$2"
      spoofkit step "$work/stamps" copy-feats --pool chaotic-stats "$features_path" "$work/feats/$name.$2.h5"
      ;;
    *) run_step extract-feats --config "$conf/$name.conf" "$data/$2" "$work/feats/$name.$2.h5" ;;
  esac
  features_path=$work/feats/$name.$2.h5
  extracted_archives+=" $name.$2"
}

train_ubm() { run_step train-gmm --components "$1" --iters "$iters" --variance-floor 0.01 --seed "$seed" "$2" "$3"; }

# train_system SYSTEM: writes $models/SYSTEM.h5 from the background speakers, and enrols the test speakers with it
train_system() {
  local scoring=plda
  extract_system_features "$1" train
  case $1 in
    ivector*)
      train_ubm "$components" "$features_path" "$models/mfcc-ubm.h5"
      run_step train-ivector --rank "$rank" --iters "$iters" --seed "$seed" "$models/mfcc-ubm.h5" "$features_path" "$models/extractor.h5"
      run_step extract-embeddings --model "$models/extractor.h5" "$features_path" "$work/feats/ivectors.train.h5"
      [ "$1" = ivector ] || scoring=cosine
      spoofkit step "$work/stamps" train-plda --scoring "$scoring" "$data/train" "$work/feats/ivectors.train.h5" "$models/$1.h5"
      ;;
    *-pooled) spoofkit step "$work/stamps" train-plda "$data/train" "$features_path" "$models/$1.h5" ;;
    *) train_ubm "$components" "$features_path" "$models/$1.h5" ;;
  esac
  extract_system_features "$1" test
  run_step enroll "$models/$1.h5" "$data/test/enrol" "$features_path" "$models/$1.speakers.h5"
}

if begin_stage 0 "prepare and audit the data"; then
  spoofkit prepare-data timit "$corpus" "$data"
  audit_data "$data/train" "$data/test" # decodes every file, so invalid audio is reported before training
fi

if begin_stage 1 "add noise"; then
  for condition in $conditions; do
    [ "$condition" = clean ] || add_noise "$condition" "$data/test" "$data/test.$condition"
  done
fi

if begin_stage 2 "train and enrol"; then
  for system in $systems; do
    if [ "$system" = robust ]; then train_robust; else train_system "$system"; fi
  done
fi

if begin_stage 3 "score"; then
  for condition in $conditions; do
    test_set="test"
    [ "$condition" = clean ] || test_set+=.$condition
    for system in $systems; do
      scores=$work/scores/$condition/test/$system.txt
      if [ "$system" = robust ]; then
        score_robust "$data/$test_set" "$scores"
      else
        extract_system_features "$system" "$test_set"
        run_step score --trials "$data/test/trials" "$models/$system.speakers.h5" "$features_path" "$scores"
      fi
    done
  done
fi

if begin_stage 4 "evaluate and report"; then
  model_paths=()
  for condition in $conditions; do evaluate_systems test "$condition" --key "$data/test/trials"; done
  for system in ${systems/robust/$robust_parts}; do model_paths+=("$models/$system.h5"); done
  is_in_list ivector "$systems" && baseline=ivector || baseline=''
  write_report --by-snr ${baseline:+--baseline "$baseline"} --figures "$work/figures" "${model_paths[@]}"
fi
