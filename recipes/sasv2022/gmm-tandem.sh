# shellcheck shell=bash disable=SC2154
# GMM-UBMs on mel cepstra and on RPCC, with GMM countermeasures on the same, or with a system of the LA recipe.

# train_ubm NAME CONF: trains on the bona fide training speech
train_ubm() {
  run_step extract-feats --config "$2" "$data/train.bonafide" "$feats/$1.h5"
  run_step train-gmm "${gmm_options[@]}" --variance-floor 0.01 "$feats/$1.h5" "$models/$1.ubm.h5"
}

train_ubms() {
  for stream in mfcc rpcc; do train_ubm "asv-$stream" "$conf/tandem-$stream.conf"; done
}

train_gmm_countermeasures() {
  for stream in mfcc rpcc; do
    run_step extract-feats --config "$conf/tandem-$stream.conf" "$data/train" "$feats/cm-$stream.h5"
    run_step train-gmm "${gmm_options[@]}" --key "$data/train" "$feats/cm-$stream.h5" "$models/cm-$stream.h5"
  done
}

score_ubms() {
  for stream in mfcc rpcc; do
    for subset in dev eval; do
      score_trials "asv-$stream" "$models/asv-$stream.ubm.h5" "$subset" "$data/$subset.enrol" "$data/$subset" \
        --cohort "$feats/asv-$stream.h5" --cohort-speakers "$data/train.bonafide" --norm t
    done
  done
  fuse_scores search gmm-asv asv-mfcc asv-rpcc
}

score_gmm_tandem() {
  for stream in mfcc rpcc; do
    for subset in dev eval; do run_step score "$models/cm-$stream.h5" "$data/$subset" "$parts/cm-$stream.$subset.txt"; done
  done
  fuse_scores sum gmm-cm cm-mfcc cm-rpcc
  fuse_scores sasv gmm-tandem gmm-asv gmm-cm
}

# score_ubm_tandem COUNTERMEASURE
score_ubm_tandem() {
  for subset in dev eval; do
    run_step score "$(get_calibrated_path "$1" clean)" "$data/$subset" "$parts/$1.$subset.txt"
  done
  fuse_scores sasv "ubm-$1" gmm-asv "$1"
}
