#!/usr/bin/env bash
# Usage: run.sh --track LA|DF|PA --corpus DIR --train-corpus DIR --work DIR [OPTIONS]
# Trains countermeasures on ASVspoof 2019, and prints EER and t-DCF for each subset of a track of ASVspoof 2021.
#
#   --track T          LA (the default), DF or PA
#   --corpus DIR       holds the unpacked audio and keys, from https://www.asvspoof.org/index2021.html
#   --keys DIR         the unpacked TRACK-keys-full.tar.gz, if it is elsewhere
#   --train-corpus DIR ASVspoof 2019: LA for the tracks LA and DF, and PA for PA (default: --corpus)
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
# Example: run.sh --track DF --corpus ASVspoof2021 --train-corpus LA --work exp/df

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
# shellcheck source=recipes/challenges.sh
source "$recipes/challenges.sh"
track=LA keys='' train_corpus='' title=''
options+=" track keys train_corpus"
parse_options "$@"
check_challenge_options
case $track in # The breakdowns are the rows, columns and cells of the organisers' tables.
  LA | la) track=LA corpus_name=asvspoof2021_la training_name=asvspoof2019_la breakdowns="codec transmission attack:codec" ;;
  DF | df) track=DF corpus_name=asvspoof2021_df training_name=asvspoof2019_la breakdowns="vocoder compression source vocoder:compression" ;;
  PA | pa)
    track=PA corpus_name=asvspoof2021_pa training_name=asvspoof2019_pa breakdowns="asv_room asv_microphone"
    for factor in attacker_room attacker_microphone talker_distance replay_device asv_distance; do
      breakdowns+=" $factor asv_room:$factor asv_microphone:$factor asv_distance:$factor"
    done
    ;;
  *) exit_with_usage_error "--track takes LA, DF or PA, not '$track'" ;;
esac
title=${title:-"ASVspoof 2021 $track recipe"}
about=${about:-"the ASVspoof 2019 and 2021 $track corpora"}
part=2021.$track
data=$work/data/$part

# evaluate_subset SET_NAME OPTION...
evaluate_subset() {
  local system arguments=(--scorer asvspoof2021 --key "$data" --by "$(list_breakdowns "$part" "$breakdowns")" "${@:2}")
  if [ -f "$data/asv_scores" ]; then arguments+=(--asv-key "$data/asv_key" --asv-scores "$data/asv_scores"); fi
  for system in $systems; do arguments+=("$(get_scores_path "$system" "$part")"); done
  evaluate_scores "$work/metrics/$part.$1.json" "$1" clean "${arguments[@]}"
}

if begin_stage 0 "prepare and audit the data"; then
  check_networks
  spoofkit prepare-data ${keys:+--keys "$keys"} "$corpus_name" "$corpus" "$data"
  require_data "$part/utt2label" "$corpus lacks the keys; unpack $track-keys-full.tar.gz there, or give --keys"
  if [ -n "$trained_systems" ]; then
    spoofkit prepare-data "$training_name" "${train_corpus:-$corpus}" "$work/data" ||
      exit_with_usage_error "training needs ASVspoof 2019, as --train-corpus"
    audit_data "$work/data/train" "$work/data/dev"
  fi
fi

if begin_stage 1 "train and calibrate"; then train_systems; fi

if begin_stage 2 "score"; then score_systems "$part"; fi

if begin_stage 3 "write the submissions, evaluate and report"; then
  write_submissions asvspoof2021 "$part" "$track/score.txt"
  [ "$track" = DF ] || [ -f "$data/asv_scores" ] || echo "The keys have no ASV scores, so there is no t-DCF." >&2
  for subset in eval progress hidden hidden_track hidden_track_1 hidden_track_2; do # The last three are stage 1's.
    grep -q " $subset\$" "$data/utt2subset" || continue
    if [ "$track $subset" = "PA hidden" ]; then # simulated replay, and real replay without silence
      evaluate_subset hidden1 --where subset=hidden --where trim=notrim
      evaluate_subset hidden2 --where subset=hidden --where trim=trim
    else
      evaluate_subset "$subset" --where "subset=$subset"
    fi
  done
  write_challenge_report
fi
