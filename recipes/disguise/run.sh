#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Detects disguised voices, measures their shift in pitch, and verifies their speakers against undisguised enrolment.
#
#   --corpus DIR       {train,test}/SPEAKER/CONDITION/*.wav; `original` is undisguised, and `sox+4` names a shift
#   --work DIR         for everything that is written; a rerun skips what is up to date
#   --systems A,B      of mfcc-svm, robust (default: both), and ssl; robust also verifies speakers
#   --ssl-model M      for ssl, which needs the `neural` extra: a hub name or a directory (facebook/wav2vec2-base-960h)
#   --about TEXT       what `spoofkit check` calls this corpus when it quotes error rates
#   --conditions A,B   applied to both classes: clean, 4khz, mp3, white-SNR, babble-SNR (clean,4khz,mp3,white-20)
#   --noise-dir DIR    recordings white.wav and babble.wav, instead of generated test noise
#   --silence S        trim (the default) or keep leading and trailing silence when calibrating and scoring
#   --components N     Gaussians of the speaker UBM (256)
#   --bootstrap N      bootstrap replicates (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 disguises, 2 train, 3 score, 4 report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus voices --work exp --conditions clean

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

systems="mfcc-svm robust" conditions="clean 4khz mp3 white-20" components=256 title="Disguised voices recipe"
ssl_model=ssl about='' silence=trim options="corpus components silence title ssl_model about"
parse_options "$@"
check_systems "mfcc-svm robust ssl"
is_in_list "$silence" "keep trim" || exit_with_usage_error "--silence takes keep or trim, not '$silence'"
about=${about:-"the corpus $(basename "$corpus")"}
for condition in $conditions; do
  is_in_list "$condition" "clean 4khz mp3" || is_noise_condition "$condition" || exit_with_usage_error "unknown condition $condition"
done
data=$work/data models=$work/models feats=$work/feats parts=$work/parts

get_test_directory() { if [ "$1" = clean ]; then echo "$data/test"; else echo "$data/test.$1"; fi; }
# extract_vectors SYSTEM AUDIO OUTPUT
extract_vectors() {
  case $1 in
    ssl) run_step extract-embeddings --model "$ssl_model" --layers 2,3,4 --with-deltas "${@:2}" ;;
    robust) run_step extract-feats --config "$conf/shift-cues.conf" "${@:2}" ;;
    *) run_step extract-feats --config "$conf/mfcc-mean-corr.conf" "${@:2}" ;;
  esac
}
runs_verification() { is_in_list robust "$systems" && is_in_list clean "$conditions" && [ -f "$data/test/enrol" ]; }

if begin_stage 0 "prepare and audit the data"; then
  spoofkit prepare-data disguise "$corpus" "$data"
  audit_data "$data/train" "$data/test" # decodes every file, so invalid audio is reported before any training
  # An eighth of the speakers calibrates. If that gives fewer than 5 utterances of a class, half of them do.
  split=(spoofkit split-data ${nj:+--nj "$nj"} --seed "$seed")
  "${split[@]}" --parts fit=7,held=1 --fewest 5 "$data/train" "$data" 2>/dev/null ||
    "${split[@]}" --parts fit=1,held=1 "$data/train" "$data"
fi
fit=$data/fit
families=$(cat "$data/test/families")

if begin_stage 1 "make the disguises and conditions"; then
  # Originals are shifted; recorded disguises are kept as they are.
  if is_in_list mfcc-svm "$systems"; then
    run_step disguise --semitones all --keep-originals "$fit" "$data/train.mfcc-svm"
  fi
  varied_disguise=(disguise --method "sola,vocoder" --vary --keep-originals --seed "$seed")
  run_step "${varied_disguise[@]}" --semitones all --draws 3 "$data/held" "$data/calibration"
  if is_in_list ssl "$systems"; then
    run_step "${varied_disguise[@]}" --semitones=-11:11,-3:3,-1:1 --draws 2 "$fit" "$data/train.ssl"
  fi
  if is_in_list robust "$systems"; then # small shifts are the hard ones, so they are drawn more often
    run_step "${varied_disguise[@]}" --semitones=-11:11,-3:3,-1:1 --draws 8 "$fit" "$data/train.varied"
    run_step augment --through 4khz,mp3 --noise white --snrs 20 --seed "$seed" "$data/train.varied" "$data/train.robust"
  fi
  for condition in $conditions; do
    case $condition in
      clean) ;;
      4khz | mp3) run_step apply-channel --through "$condition" "$data/test" "$(get_test_directory "$condition")" ;;
      *) add_noise "$condition" "$data/test" "$(get_test_directory "$condition")" ;;
    esac
  done
fi

if begin_stage 2 "train"; then
  for system in $systems; do
    extract_vectors "$system" "$data/train.$system" "$feats/$system.train.h5"
    train_command=(train-svm --key "$data/train.$system" --seed "$seed")
    detector_options=(--kernel linear) subsystems=("$parts/$system.h5")
    if [ "$system" = robust ]; then
      train_command+=(--kernel rbf)
      detector_options=(--first-values 327) # the artefact cues, without those that describe the voice
      spoofkit step "$work/stamps" export-part pitch-shift subsystem1 "$parts/shift-network.h5"
      subsystems+=("$parts/shift-network.h5")
    fi
    run_step "${train_command[@]}" "${detector_options[@]}" "$feats/$system.train.h5" "$parts/$system.h5"
    run_step "${train_command[@]}" --estimate semitones "$feats/$system.train.h5" "$models/$system.shift.h5"
    calibrate_command=(calibrate --seed "$seed")
    if [ "$silence" = keep ]; then calibrate_command+=(--keep-silence); fi
    run_step "${calibrate_command[@]}" --about "$about, held-out training speakers under spoofkit's own shifters" \
      --shift "$models/$system.shift.h5" "${subsystems[@]}" "$data/calibration" "$parts/$system.calibrated.h5"
    if [ "$stop_stage" -lt 3 ] || ! is_in_list clean "$conditions"; then
      publish_untested_system "$parts/$system.calibrated.h5" "$models/$system.h5"
    fi
  done
  if runs_verification; then
    run_step extract-feats --config "$conf/narrow-speaker.conf" "$data/train.originals" "$feats/speakers.train.h5"
    run_step train-gmm --components "$components" --variance-floor 0.01 --seed "$seed" "$feats/speakers.train.h5" "$models/ubm.h5"
    run_step enroll --cohort "$feats/speakers.train.h5" --cohort-speakers "$data/train.originals" --norm t \
      "$models/ubm.h5" "$data/test/enrol" "$data/test" "$models/speakers.h5"
  fi
fi

if begin_stage 3 "score"; then
  for condition in $conditions; do
    for system in $systems; do
      test_directory=$(get_test_directory "$condition")
      scores=$work/scores/$condition/test/$system
      # The system may trim leading and trailing silence, so it scores audio and not an archive.
      run_step score "$parts/$system.calibrated.h5" "$test_directory" "$scores.txt"
      run_step score "$models/$system.shift.h5" "$test_directory" "$scores.shift.txt"
      [ "$condition" != clean ] || spoofkit step "$work/stamps" record-test --key "$data/test" --about "$about, test part" \
        --audit "$work/audit.json" "$parts/$system.calibrated.h5" "$scores.txt" "$models/$system.h5"
    done
  done
  for family in original $families; do
    if runs_verification && [ -f "$data/test/trials.$family" ]; then
      score_command=(score --trials "$data/test/trials.$family")
      scores=$work/scores/$family/verification
      run_step "${score_command[@]}" "$models/speakers.h5" "$data/test" "$scores/ubm.txt"
      run_step "${score_command[@]}" --undo "$work/scores/clean/test/robust.shift.txt" --search 4 \
        "$models/speakers.h5" "$data/test" "$scores/ubm-undone.txt"
    fi
  done
fi

if begin_stage 4 "evaluate and report"; then
  model_paths=()
  for condition in $conditions; do
    estimates=()
    treatment=+$condition
    for system in $systems; do estimates+=(--estimates "$work/scores/$condition/test/$system.shift.txt"); done
    for family in $families; do # with --where, the scores of other families are expected
      scored_as=$condition evaluate_systems test "$family${treatment#+clean}" --key "$data/test/key.$family" \
        --where label=original,disguised --threshold 0 "${estimates[@]}"
    done
  done
  for family in original $families; do
    if runs_verification && [ -f "$data/test/trials.$family" ]; then
      systems="ubm ubm-undone" evaluate_systems verification "$family" --key "$data/test/trials.$family"
    fi
  done
  for system in $systems; do model_paths+=("$models/$system.h5" "$models/$system.shift.h5"); done
  write_report "${model_paths[@]}"
fi
