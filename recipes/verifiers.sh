# shellcheck shell=bash disable=SC2154,SC2034
# The speaker verifiers that the VoxCeleb and ASVspoof 5 recipes share. `ivector` is trained, and any other name is
# passed to `enroll` as its model.

rank=400
options+=" rank"

# get_verifier_path VERIFIER
get_verifier_path() { if [ "$1" = ivector ]; then echo "$work/models/ivector-plda.h5"; else echo "$1"; fi; }

# train_ivector_verifier DATA: a UBM, an i-vector extractor and PLDA
train_ivector_verifier() {
  local features_path=$work/feats/mfcc-speaker.h5 ubm_path=$work/models/ubm.h5 extractor_path=$work/models/extractor.h5
  run_step extract-feats --config "$conf/mfcc-speaker.conf" "$1" "$features_path"
  run_step train-gmm --components "$components" --iters "$iters" --variance-floor 0.01 --seed "$seed" "$features_path" "$ubm_path"
  run_step train-ivector --rank "$rank" --iters "$iters" --seed "$seed" "$ubm_path" "$features_path" "$extractor_path"
  run_step extract-embeddings --model "$extractor_path" "$features_path" "$work/feats/ivectors.h5"
  spoofkit step "$work/stamps" train-plda "$1" "$work/feats/ivectors.h5" "$(get_verifier_path ivector)"
}

# score_verifier VERIFIER SPK2UTT ENROLMENT_AUDIO TRIALS TEST_AUDIO SCORES: the enrolled speakers go beside SCORES
score_verifier() {
  run_step enroll "$(get_verifier_path "$1")" "$2" "$3" "${6%.txt}.speakers.h5"
  run_step score --trials "$4" "${6%.txt}.speakers.h5" "$5" "$6"
}
