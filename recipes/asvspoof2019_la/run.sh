#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Trains countermeasures on ASVspoof 2019 LA, and prints EER and t-DCF for dev and eval.
#
#   --corpus DIR       the unpacked LA.zip, from https://datashare.ed.ac.uk/handle/10283/3336
#   --work DIR         receives everything that is written; a rerun skips what is up to date
#   --systems A,B      of lfcc-gmm, hires-lfcc-gmm, cqcc-gmm, rp-gmm, gfcc-gmm, rp-gfcc-gmm (the default), and
#                      ensemble; with the `neural` extra also aasist and ssl
#   --conditions A,B   clean (the default), trimmed, white-SNR or babble-SNR; add +matched to train in it too
#   --attacks A,B      keep only these attacks; tts is the text-to-speech subset, A01-A04 and A07-A16
#   --silence S        keep leading and trailing silence in scoring, as the challenge does (the default), or trim it
#   --noise-dir DIR    holds the recordings white.wav and babble.wav, which replace generated noise
#   --components N     Gaussians per class (512), and --iters N, EM iterations (10)
#   --aasist M         aasist (the default), aasist-l, or a checkpoint
#   --ssl-model M      a hub name or a directory (facebook/wav2vec2-base-960h), and --ssl-layers A,B (2,3,4)
#   --about TEXT       what `spoofkit check` calls this corpus when it quotes error rates
#   --bootstrap N      bootstrap replicates for the intervals (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 conditions, 2 train, 3 score, 4 report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus LA --work exp --attacks tts --conditions clean,white-10,white-10+matched

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="corpus attacks silence title about"
# shellcheck source=recipes/countermeasures.sh
source "$recipes/countermeasures.sh"
systems=$gmm_systems conditions=clean attacks='' title="ASVspoof 2019 LA recipe" about=''
parse_options "$@"
about=${about:-"the corpus $(basename "$corpus")"}
check_systems "$all_systems"
check_silence_option

# get_training_treatment CONDITION
get_training_treatment() { if [[ $1 = *+matched ]]; then echo "${1%+matched}"; else echo clean; fi; }

# apply_treatment PART TREATMENT
apply_treatment() {
  case $2 in
    clean) ;;
    trimmed) run_step trim-silence "$(get_data_path "$1" clean)" "$(get_data_path "$@")" ;;
    *) add_noise "$2" "$(get_data_path "$1" clean)" "$(get_data_path "$@")" ;;
  esac
}

# is_treatment_evaluated TREATMENT: whether this run scores eval in the treatment that the systems were trained in
is_treatment_evaluated() { [ "$stop_stage" -ge 3 ] && { [ "$1" != clean ] || is_in_list clean "$conditions"; }; }

training_treatments=''
for condition in $conditions; do
  test_treatment=${condition%+matched}
  [ "$condition" = clean ] || [ "$test_treatment" = trimmed ] || is_noise_condition "$test_treatment" ||
    exit_with_usage_error "unknown condition $condition"
  training_treatment=$(get_training_treatment "$condition")
  is_in_list "$training_treatment" "$training_treatments" || training_treatments+=" $training_treatment"
done

if begin_stage 0 "prepare and audit the data"; then
  check_networks
  spoofkit prepare-data ${attacks:+--attacks "$attacks"} asvspoof2019_la "$corpus" "$work/data"
  audit_data "$work/data/train" "$work/data/dev" "$work/data/eval" # decodes every file, so bad audio is reported early
fi

if begin_stage 1 "apply the conditions"; then
  for training_treatment in $training_treatments; do apply_treatment train "$training_treatment"; done
  for condition in $conditions; do
    for part in dev eval; do apply_treatment "$part" "${condition%+matched}"; done
  done
fi

if begin_stage 2 "train and calibrate"; then
  for training_treatment in $training_treatments; do
    for system in $systems; do
      train_system "$system" "$training_treatment"
      if ! is_treatment_evaluated "$training_treatment"; then
        publish_untested_system "$(get_calibrated_path "$system" "$training_treatment")" \
          "$(get_model_path "$system" "$training_treatment")"
      fi
    done
  done
fi

if begin_stage 3 "score"; then
  for condition in $conditions; do
    training_treatment=$(get_training_treatment "$condition")
    test_treatment=${condition%+matched}
    for system in $systems; do
      for part in dev eval; do
        run_step score "$(get_calibrated_path "$system" "$training_treatment")" \
          "$(get_data_path "$part" "$test_treatment")" "$work/scores/$condition/$part/$system.txt"
      done
      if [ "$test_treatment" = "$training_treatment" ]; then
        publish_system "$system" "$training_treatment" eval "$work/scores/$condition/eval/$system.txt"
      fi
    done
  done
fi

if begin_stage 4 "evaluate and report"; then
  for condition in $conditions; do
    for part in dev eval; do
      asv_scores=$work/data/$part/asv_scores
      if [ ! -f "$asv_scores" ]; then
        echo "The corpus has no ASV scores for $part, so there is no t-DCF." >&2
        asv_scores=''
      fi
      evaluate_systems "$part" "$condition" --key "$work/data/$part" --by exposure ${asv_scores:+--asv-scores "$asv_scores"}
    done
  done
  model_paths=()
  for training_treatment in $training_treatments; do
    for system in $systems; do model_paths+=("$(get_model_path "$system" "$training_treatment")"); done
  done
  write_report "${model_paths[@]}"
fi
