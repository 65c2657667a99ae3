#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Trains replay countermeasures on ASVspoof 2019 PA, and prints EER and t-DCF for dev and eval.
#
#   --corpus DIR       the unpacked PA.zip, from https://datashare.ed.ac.uk/handle/10283/3336
#   --work DIR         receives everything that is written; a rerun skips what is up to date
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
# Example: run.sh --corpus PA --work exp --systems cqcc-gmm

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
# shellcheck source=recipes/challenges.sh
source "$recipes/challenges.sh"
title="ASVspoof 2019 PA recipe"
parse_options "$@"
check_challenge_options
about=${about:-"the corpus $(basename "$corpus")"}

if begin_stage 0 "prepare and audit the data"; then
  check_networks
  spoofkit prepare-data asvspoof2019_pa "$corpus" "$work/data"
  audit_data "$work/data/train" "$work/data/dev" "$work/data/eval" # decodes every file, so bad audio is reported early
fi

if begin_stage 1 "train and calibrate"; then train_systems; fi

if begin_stage 2 "score"; then score_systems "dev eval"; fi

if begin_stage 3 "write the submissions, evaluate and report"; then
  for part in dev eval; do
    write_submissions asvspoof2019 "$part" "$part.txt"
    asv_scores=$work/data/$part/asv_scores
    if [ ! -f "$asv_scores" ]; then
      echo "The corpus has no ASV scores for $part, so there is no t-DCF." >&2
      asv_scores=''
    fi
    evaluate_systems "$part" clean --scorer asvspoof2019 --key "$work/data/$part" ${asv_scores:+--asv-scores "$asv_scores"} \
      --by "$(list_breakdowns "$part" "environment room_size reverberation asv_distance attacker_distance replay_device")"
  done
  write_challenge_report
fi
