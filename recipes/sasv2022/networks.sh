# shellcheck shell=bash disable=SC2154
# The systems that use embeddings. SIGNAL is speech or phase.

# The name in file paths: a published ECAPA-TDNN is `ecapa`, whatever its directory is called.
speaker_model_name=ecapa
if is_in_list "$speaker_model" "ecapa-narrow ivector"; then speaker_model_name=$speaker_model; fi

# is_fine_tuned SIGNAL
is_fine_tuned() { [ "$1" = phase ] && [ "$fine_tune" -gt 0 ]; }

# get_speaker_extractor SIGNAL
get_speaker_extractor() {
  if [ "$speaker_model" = ivector ] || is_fine_tuned "$1"; then
    echo "$models/$speaker_model_name.$1.h5"
  elif [ "$speaker_model" = ecapa-narrow ]; then
    echo "$models/ecapa-narrow.speech.h5"
  else
    echo "$speaker_model"
  fi
}

# get_countermeasure_extractor SIGNAL
get_countermeasure_extractor() {
  if is_fine_tuned "$1"; then echo "$models/aasist.$1.h5"; else echo "$aasist"; fi
}

# Stops the recipe before any work if a published network is unavailable.
check_extractors() {
  if [ "$speaker_model_name" = ecapa ] && ! spoofkit info "$speaker_model" >/dev/null; then
    echo "Without the published ECAPA-TDNN, use --speaker-model ecapa-narrow or --speaker-model ivector." >&2
    exit 1
  fi
  if ! spoofkit info "$aasist" >/dev/null; then
    echo "Give a checkpoint with --aasist, or use --systems gmm-tandem, which needs no network." >&2
    exit 1
  fi
}

train_narrow_ecapa() {
  local crop_count=120000 utterance_count
  run_step augment --speeds 0.9,1,1.1 --noise white --noise babble --babble-from "$data/train.bonafide" --snrs 15 \
    --seed "$seed" "$data/train.bonafide" "$data/train.augmented"
  utterance_count=$(wc -l <"$data/train.augmented/utt2spk")
  run_step train-nnet --architecture ecapa-narrow --seed "$seed" --epochs "${epochs:-$((1 + crop_count / utterance_count))}" \
    "$data/train.augmented" "$(get_speaker_extractor speech)"
}

# train_extractors SIGNAL
train_extractors() {
  if [ "$speaker_model" = ivector ]; then
    train_ubm "ivector.$1" "$conf/${1/speech/mfcc}-speaker.conf"
    run_step train-ivector --rank "$rank" --iters "$iters" --seed "$seed" \
      "$models/ivector.$1.ubm.h5" "$feats/ivector.$1.h5" "$(get_speaker_extractor "$1")"
  elif [ "$speaker_model" = ecapa-narrow ]; then
    train_narrow_ecapa
  fi
  if is_fine_tuned "$1"; then
    local training_command=(train-nnet --signal "$1" --epochs "$fine_tune" --seed "$seed")
    run_step "${training_command[@]}" --init "$aasist" "$data/train" "$(get_countermeasure_extractor "$1")"
    if [ "$speaker_model" != ivector ]; then
      run_step "${training_command[@]}" --init "$(get_speaker_extractor speech)" "$data/train" "$(get_speaker_extractor "$1")"
    fi
  fi
}

# extract_embeddings SIGNAL
extract_embeddings() {
  local subset speaker_options=(--signal "$1")
  if [ "$speaker_model" = ivector ]; then speaker_options=(--device cpu); fi
  for subset in train dev eval dev.enrol eval.enrol; do
    if [ "$subset" = train ] && ! is_any_selected baseline2 rpcc mfcc-rpcc; then continue; fi
    run_step extract-embeddings --model "$(get_speaker_extractor "$1")" "${speaker_options[@]}" \
      "$data/$subset" "$feats/asv.$1.$subset.h5"
    if [[ $subset != *.enrol ]]; then
      run_step extract-embeddings --model "$(get_countermeasure_extractor "$1")" --signal "$1" --first-window \
        "$data/$subset" "$feats/cm.$1.$subset.h5"
    fi
  done
}

# Writes the speaker cosines (asv) and AASIST's logits (cm).
score_embeddings() {
  local subset
  for subset in dev eval; do
    score_trials asv "$(get_speaker_extractor speech)" "$subset" \
      "$feats/asv.speech.$subset.enrol.h5" "$feats/asv.speech.$subset.h5"
    run_step score --first-window "$aasist" "$feats/cm.speech.$subset.h5" "$parts/cm.$subset.txt"
  done
}

# score_mlp NAME SIGNAL
score_mlp() {
  local subset
  spoofkit step "$work/stamps" train-backend --key "$data/train" --seed "$seed" \
    "$feats/asv.$2.train.h5" "$feats/cm.$2.train.h5" "$models/$1.h5"
  for subset in dev eval; do
    run_step fuse --method concat "$feats/asv.$2.$subset.h5" "$feats/cm.$2.$subset.h5" "$feats/both.$2.$subset.h5"
    score_trials "$1" "$models/$1.h5" "$subset" "$feats/asv.$2.$subset.enrol.h5" "$feats/both.$2.$subset.h5"
  done
}
