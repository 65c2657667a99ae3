#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Spoofing-aware speaker verification on the SASV 2022 trials. Prints SV, SPF and SASV EER, a-DCF and t-EER.
#
#   --corpus DIR         the unpacked LA.zip, from https://datashare.ed.ac.uk/handle/10283/3336
#   --work DIR           for everything that is written; a rerun skips what is up to date
#   --systems A,B        of baseline1, baseline2, rpcc, mfcc-rpcc, calibrated, gmm-tandem, ubm-ensemble (default: all);
#                        the last two run without the `neural` extra. Also ubm-ssl, with --ssl-model and --ssl-layers
#   --speaker-model M    ecapa, the published one (the default), or its directory; ecapa-narrow, trained here; ivector
#   --aasist M           aasist (the default), aasist-l, or a checkpoint
#   --fine-tune N        epochs of fine-tuning on the residual phase (0); at the corpus's size this needs a GPU
#   --epochs N           for ecapa-narrow (enough for 120,000 crops)
#   --components N       Gaussians per GMM (512), --iters N, EM iterations (10), and --rank N, of i-vectors (100)
#   --bootstrap N        bootstrap samples for the intervals (1000), and --seed N (0)
#   --title TEXT         the report's heading, and --note TEXT, a note under it
#   --stage N            start at, and --stop-stage N, stop after: 0 data, 1 extractors, 2 embeddings, 3 score, 4 report
#   --nj N               processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus LA --work exp --speaker-model ecapa-narrow

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="corpus speaker_model fine_tune epochs rank title"
# shellcheck source=recipes/countermeasures.sh
source "$recipes/countermeasures.sh"
all_systems="baseline1 baseline2 rpcc mfcc-rpcc calibrated gmm-tandem ubm-ensemble"
systems=$all_systems conditions=clean speaker_model=ecapa fine_tune=0 epochs='' title="SASV 2022 recipe"
rank=100 about="the SASV 2022 corpus"
parse_options "$@"
check_systems "$all_systems ubm-ssl"
[ "$conditions" = clean ] || exit_with_usage_error "this recipe has only the condition clean"
data=$work/data
models=$work/models
feats=$work/feats
parts=$work/scores/parts
gmm_options=(--components "$components" --iters "$iters" --seed "$seed")

# is_any_selected SYSTEM...
is_any_selected() {
  local system
  for system in "$@"; do
    if is_in_list "$system" "$systems"; then return 0; fi
  done
  return 1
}

signals=''
if is_any_selected baseline1 baseline2 mfcc-rpcc calibrated; then signals=speech; fi
if is_any_selected rpcc mfcc-rpcc; then signals+=" phase"; fi
# shellcheck source=recipes/sasv2022/networks.sh
source "$recipes/sasv2022/networks.sh"
# shellcheck source=recipes/sasv2022/gmm-tandem.sh
source "$recipes/sasv2022/gmm-tandem.sh"

# score_trials NAME MODEL SET ENROLMENT TEST [OPTION...]: writes parts/NAME.SET.txt
score_trials() {
  run_step enroll "${@:6}" "$2" "$data/$3.enrol" "$4" "$models/$1.$3.speakers.h5"
  run_step score --trials "$data/$3/trials" "$models/$1.$3.speakers.h5" "$5" "$parts/$1.$3.txt"
}
# fuse_scores METHOD NAME PART...: fits on dev, and writes parts/NAME.SET.txt
fuse_scores() {
  local subset part input_paths fusion_options=(--method "$1" --save "$models/$2.fusion.h5")
  case $1 in search | sasv) fusion_options+=(--key "$data/dev/trials") ;; esac
  for subset in dev eval; do
    input_paths=()
    for part in "${@:3}"; do input_paths+=("$parts/$part.$subset.txt"); done
    spoofkit fuse "${fusion_options[@]}" "${input_paths[@]}" "$parts/$2.$subset.txt"
    fusion_options=(--load "$models/$2.fusion.h5")
  done
}

if begin_stage 0 "prepare and audit the data"; then
  if [ -n "$signals" ]; then check_extractors; fi
  spoofkit prepare-data asvspoof2019_la "$corpus" "$data"
  if ! [ -f "$data/dev/trials" ] || ! [ -f "$data/eval/trials" ]; then
    echo "Error: $corpus lacks the lists in ASVspoof2019_LA_asv_protocols; unpack LA.zip again." >&2 && exit 1
  fi
  audit_data "$data/train" "$data/dev" "$data/eval" # This decodes every file, so bad audio is reported before training.
fi

if begin_stage 1 "train the extractors and GMMs"; then
  for signal in $signals; do train_extractors "$signal"; done
  if is_any_selected gmm-tandem ubm-ensemble ubm-ssl; then train_ubms; fi
  if is_any_selected gmm-tandem; then train_gmm_countermeasures; fi
  for name in ensemble ssl; do
    if is_any_selected "ubm-$name"; then train_system "$name" clean; fi
  done
fi

if begin_stage 2 "extract embeddings"; then
  for signal in $signals; do extract_embeddings "$signal"; done
fi

if begin_stage 3 "score and fuse"; then
  if is_any_selected baseline1 calibrated; then score_embeddings; fi
  if is_any_selected baseline2 mfcc-rpcc; then score_mlp baseline2 speech; fi
  if is_any_selected rpcc mfcc-rpcc; then score_mlp rpcc phase; fi
  if is_any_selected baseline1; then fuse_scores sum baseline1 asv cm; fi
  if is_any_selected mfcc-rpcc; then fuse_scores search mfcc-rpcc baseline2 rpcc; fi
  if is_any_selected calibrated; then fuse_scores sasv calibrated asv cm; fi
  if is_any_selected gmm-tandem ubm-ensemble ubm-ssl; then score_ubms; fi
  if is_any_selected gmm-tandem; then score_gmm_tandem; fi
  for name in ensemble ssl; do
    if is_any_selected "ubm-$name"; then score_ubm_tandem "$name"; fi
  done
fi

if begin_stage 4 "evaluate and report"; then
  for subset in dev eval; do
    for system in $systems; do
      case $system in # t-EER needs separate speaker and countermeasure scores, which an MLP does not have
        baseline1 | calibrated) metric_options=(--asv-scores "$parts/asv.$subset.txt" --cm-scores "$parts/cm.$subset.txt") ;;
        gmm-tandem) metric_options=(--asv-scores "$parts/gmm-asv.$subset.txt" --cm-scores "$parts/gmm-cm.$subset.txt") ;;
        ubm-*) metric_options=(--asv-scores "$parts/gmm-asv.$subset.txt" --cm-scores "$parts/${system#ubm-}.$subset.txt") ;;
        *) metric_options=(--by attack) ;;
      esac
      evaluate_scores "$work/metrics/$subset.$system.json" "$subset" clean --system "$system" --key "$data/$subset/trials" \
        "${metric_options[@]}" "$parts/$system.$subset.txt"
    done
  done
  write_report --setting "speaker network=$(get_speaker_extractor speech)"
fi
