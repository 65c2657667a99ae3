#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Runs ASVspoof 5 on dev and eval. Track 1 gives min DCF, EER, Cllr and actual DCF, and track 2 a-DCF, t-DCF and t-EER.
#
#   --corpus DIR       holds flac_T, flac_D, flac_E_eval and the protocols, from https://www.asvspoof.org
#   --work DIR         receives everything that is written; a rerun skips what is up to date
#   --tracks A,B       1, 2, or both (the default); track 2 fuses each system with the verifier on dev
#   --verifier V       ivector, trained here with --rank N (400), which is the default; or a model that `enroll` takes
#   --asv-scores FILE  the organisers' ASV scores for eval, for a t-DCF per condition (default: their pooled rates)
#   --systems A,B      lfcc-gmm and cqcc-gmm (the default), any other system of the asvspoof2019_la recipe, or general
#   --model FILE       also score this model or system file, as the system `custom`
#   --silence S        keep leading and trailing silence in scoring, as the challenge does (the default), or trim it
#   --components N     Gaussians per GMM (512), and --iters N, EM iterations (10)
#   --aasist M         as in asvspoof2019_la, and so are --ssl-model, --ssl-layers and --about
#   --bootstrap N      bootstrap draws for the intervals (1000), and --seed N (0)
#   --title TEXT       the report's heading, and --note TEXT, a remark under it
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 train, 2 score, 3 submit and report
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus ASVspoof5 --work exp --tracks 1 --systems lfcc-gmm,aasist

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
# shellcheck source=recipes/challenges.sh
source "$recipes/challenges.sh"
# shellcheck source=recipes/verifiers.sh
source "$recipes/verifiers.sh"
tracks=1,2 verifier=ivector asv_scores='' title="ASVspoof 5 recipe"
options+=" tracks verifier asv_scores"
parse_options "$@"
check_challenge_options
is_in_list "$tracks" "1 2 1,2 2,1" || exit_with_usage_error "--tracks takes 1, 2 or 1,2, not '$tracks'"
about=${about:-"the corpus $(basename "$corpus")"}
data=$work/data

has_track() { [[ $tracks = *$1* ]]; }

needs_ivector() { has_track 2 && [ "$verifier" = ivector ]; }

# list_parts: dev and eval, if their audio was downloaded
list_parts() { for part in dev eval; do [ ! -d "$data/$part" ] || echo "$part"; done; }

# get_asv_path PART
get_asv_path() { echo "$work/scores/asv/$1.txt"; }

score_track2() {
  local system part fusion_options
  for part in $(list_parts); do
    score_verifier "$verifier" "$data/$part.enrol" "$data/$part.enrol" "$data/$part/trials" "$data/$part" "$(get_asv_path "$part")"
  done
  for system in $systems; do
    fusion_options=(--method sasv --key "$data/dev/trials" --save "$work/models/$system.fusion.h5")
    for part in $(list_parts); do
      spoofkit step "$work/stamps" fuse "${fusion_options[@]}" "$(get_asv_path "$part")" "$(get_scores_path "$system" "$part")" \
        "$(get_scores_path "$system" "$part.track2")"
      fusion_options=(--load "$work/models/$system.fusion.h5")
    done
  done
}

# evaluate_track TRACK PART OPTION...: evaluates the submission files, by attack, by codec and by both
evaluate_track() {
  local system arguments=(--scorer asvspoof5 --by "$(list_breakdowns "$2" "codec attack:codec")" "${@:3}")
  for system in $systems; do arguments+=(--system "$system" "$work/submissions/$system/$2.track$1/score.tsv"); done
  evaluate_scores "$work/metrics/$2.track$1.json" "$2.track$1" clean "${arguments[@]}"
}

if begin_stage 0 "prepare and audit the data"; then
  check_networks
  spoofkit prepare-data asvspoof5 "$corpus" "$data"
  [ -d "$data/dev" ] || require_data eval "$corpus lacks flac_D and flac_E_eval"
  if [ -n "$trained_systems" ] || has_track 2; then require_data dev "$corpus lacks flac_D, which calibration and fusion need"; fi
  if has_track 2; then
    for part in $(list_parts); do require_data "$part/trials" "$corpus lacks the track 2 protocols of $part; give --tracks 1"; done
  fi
  if [ -n "$trained_systems" ] || needs_ivector; then
    require_data train "$corpus lacks flac_T, which training needs"
    audit_data "$data/train" "$data/dev"
  fi
fi

if begin_stage 1 "train and calibrate"; then
  train_systems
  if needs_ivector; then train_ivector_verifier "$data/train.bonafide"; fi
fi

if begin_stage 2 "score"; then
  score_systems "$(list_parts)"
  if has_track 2; then score_track2; fi
fi

if begin_stage 3 "write the submissions, evaluate and report"; then
  for part in $(list_parts); do
    if has_track 1; then
      write_submissions asvspoof5-track1 "$part" "$part.track1/score.tsv"
      evaluate_track 1 "$part" --key "$data/$part"
    fi
    if has_track 2; then
      for system in $systems; do
        write_submission asvspoof5-track2 "$data/$part/trials" --cm-scores "$(get_scores_path "$system" "$part")" \
          --asv-scores "$(get_asv_path "$part")" "$(get_scores_path "$system" "$part.track2")" \
          "$work/submissions/$system/$part.track2/score.tsv"
      done
      reference_scores=$asv_scores
      [ "$part" = eval ] || reference_scores=''
      evaluate_track 2 "$part" --key "$data/$part/trials" ${reference_scores:+--asv-scores "$reference_scores"}
    fi
  done
  write_challenge_report
fi
