# shellcheck shell=bash disable=SC2154
# The system `robust`: two i-vector systems and a GMM-UBM, trained and enrolled on noisy copies, and a clean GMM-UBM.
# Its noise is always generated, so that it never trains on the recordings that it is tested in.

robust_parts="robust-wide robust-mel robust-noisy robust-clean"

# augment_set INPUT_SET OUTPUT_SET [OPTION...]
augment_set() {
  run_step augment --noise white --noise babble --babble-from "$data/train" --snrs 0,10,20 --seed "$seed" "${@:3}" \
    "$data/$1" "$data/$2"
}

# train_robust_ivectors PART: rank 200 on 64 components, at the recipe's defaults
train_robust_ivectors() {
  local vectors=$work/feats/$1.ivectors.h5
  extract_system_features "$1" train.speeds
  train_ubm "$(((components + 7) / 8))" "$features_path" "$models/$1.ubm.h5"
  run_step train-ivector --rank "$((2 * rank))" --iters "$(((iters + 2) / 3))" --seed "$seed" \
    "$models/$1.ubm.h5" "$features_path" "$models/$1.extractor.h5"
  run_step extract-embeddings --model "$models/$1.extractor.h5" "$features_path" "$vectors"
  spoofkit step "$work/stamps" train-plda "$data/train.speeds" "$vectors" "$models/$1.h5"
  run_step enroll --copies "$data/test.noisy" "$models/$1.h5" "$data/test/enrol" "$data/test.noisy" "$models/$1.speakers.h5"
}

# train_robust_ubm PART BACKGROUND ENROLMENT [OPTION...]: 256 components, with T-norm against the background speakers
train_robust_ubm() {
  extract_system_features robust-linear "$2"
  train_ubm "$(((components + 1) / 2))" "$features_path" "$models/$1.h5"
  run_step enroll --cohort "$features_path" --cohort-speakers "$data/$2" --norm t "${@:4}" \
    "$models/$1.h5" "$data/test/enrol" "$data/$3" "$models/$1.speakers.h5"
}

train_robust() {
  augment_set train train.speeds --speeds 0.9,1,1.1 # three times as many speakers for PLDA to learn from
  augment_set train train.noisy
  augment_set test test.noisy
  train_robust_ivectors robust-wide
  train_robust_ivectors robust-mel
  train_robust_ubm robust-noisy train.noisy test.noisy --copies "$data/test.noisy"
  train_robust_ubm robust-clean train test --relevance 8
}

# score_robust AUDIO SCORES. The GMMs give normalised scores, with about a tenth of the spread of PLDA's LLRs.
score_robust() {
  local part parts=()
  for part in $robust_parts; do
    parts+=("$(dirname "$2")/$part.txt")
    run_step score --trials "$data/test/trials" "$models/$part.speakers.h5" "$1" "$(dirname "$2")/$part.txt"
  done
  run_step fuse --method weights --weights 1,1,8,4 "${parts[@]}" "$2"
}
