#!/usr/bin/env bash
# Usage: run.sh --corpus [NAME=]DIR... --work DIR [OPTIONS]
# Scores countermeasures on corpora, and writes a table of systems by corpora to WORK/tables as LaTeX, Markdown and CSV.
#
#   --corpus [NAME=]DIR       a data directory with labels, a directory of those, or one that holds `real` and `fake`;
#                             a key file suffices if all systems come from --scores
#   --work DIR                receives everything that is written; a rerun skips what is up to date
#   --systems [NAME=]MODEL    anything that `spoofkit score` takes (default: general); MODEL+first-window adds that flag
#   --scores NAME=PATH        another toolkit's scores: one file for all corpora, or a directory with CORPUS.txt and,
#                             for other conditions than clean, CORPUS.CONDITION.txt
#   --conditions [NAME=]C     clean (the default), white-SNR, babble-SNR, or a channel of `spoofkit apply-channel`
#   --trained-on NAME=CORPUS  marks a corpus that a system was trained on, where no model file records that
#
# Each of those but --work may be repeated, or take several values joined by commas. The first system is the baseline.
#
#   --noise-dir DIR           holds white.wav and babble.wav; or give --babble-from AUDIO, the speech for babble
#   --bad-audio stop|skip     skip excludes a recording for all systems if one cannot score it (default: stop)
#   --channel N               the channel to take from each recording, counted from 0
#   --device D                where networks run: cpu, cuda or cuda:N (default: a GPU if there is one)
#   --bootstrap N             bootstrap replicates for the intervals and paired tests (1000), and --seed N (0)
#   --title TEXT              the report's heading, and --note TEXT, a remark under it
#   --stage N                 start at, and --stop-stage N, stop after: 0 data, 1 conditions, 2 score, 3 report
#   --nj N                    processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus la=data/la/eval,data/wild --systems general,aasist,mine.h5 --conditions clean,opus --work exp

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="corpus scores trained_on babble_from bad_audio channel device title"
systems=general conditions=clean title=Benchmark babble_from='' bad_audio=stop channel='' device=''
parse_options "$@"
# shellcheck source=recipes/benchmark/lists.sh
source "$recipes/benchmark/lists.sh"
read_lists "$@"
is_in_list "$bad_audio" "stop skip" || exit_with_usage_error "--bad-audio takes stop or skip, not '$bad_audio'"
skip_bad=${bad_audio#stop}

# get_data_path CORPUS_INDEX CONDITION_INDEX: the audio and its labels
get_data_path() {
  if [ "${channels[$2]}" != clean ]; then
    echo "$work/data/${condition_names[$2]}/${corpus_names[$1]}"
  elif has_class_directories "${corpus_paths[$1]}"; then
    echo "$work/data/clean/${corpus_names[$1]}"
  else
    printf '%s\n' "${corpus_paths[$1]}"
  fi
}

# for_each_set FUNCTION: calls FUNCTION for each corpus under each condition, with the variables below
for_each_set() {
  local corpus_index condition_index corpus_name condition_name through clean_data data
  for condition_index in "${!condition_names[@]}"; do
    for corpus_index in "${!corpus_names[@]}"; do
      corpus_name=${corpus_names[corpus_index]} condition_name=${condition_names[condition_index]}
      through=${channels[condition_index]} data=$(get_data_path "$corpus_index" "$condition_index")
      clean_data=$(channels=(clean) && get_data_path "$corpus_index" 0)
      "$1"
    done
  done
}

apply_condition() {
  local arguments=(--seed "$seed" ${channel:+--channel "$channel"} ${skip_bad:+--skip-bad} "$clean_data" "$data")
  local kind=${through%%-*}
  if is_noise_condition "$through"; then
    if [ -n "$noise_dir" ]; then kind=$noise_dir/$kind.wav; fi
    if [ "$kind" = babble ]; then arguments=(--babble-from "$babble_from" "${arguments[@]}"); fi
    run_step add-noise --noise "$kind" --snr="${through#*-}" "${arguments[@]}"
  elif [ "$through" != clean ]; then
    run_step apply-channel --through "$through" "${arguments[@]}"
  fi
}

# Audio at a lower sample rate than a system's is upsampled, so that every system scores every corpus.
score_set() {
  local index model arguments
  for index in "${!system_names[@]}"; do
    model=${models[index]} arguments=(--allow-upsample ${device:+--device "$device"} ${skip_bad:+--skip-bad})
    [ -n "$model" ] || continue
    if [[ $model = *+first-window ]]; then arguments+=(--first-window); fi
    if [ -n "$channel" ] && [ "$through" = clean ]; then arguments+=(--channel "$channel"); fi
    run_step score "${arguments[@]}" "${model%+first-window}" "$data" "$(find_scores "$index")"
  done
}

# find_scores SYSTEM_INDEX: the score file for the current set, or nothing if another toolkit's directory lacks it
find_scores() {
  local path=${score_paths[$1]} stem=$corpus_name extension
  [ "$through" = clean ] || stem+=.$condition_name
  if [ -z "$path" ]; then
    echo "$work/scores/$condition_name/$corpus_name/${system_names[$1]}.txt"
  elif [ -d "$path" ]; then
    for extension in txt tsv csv; do
      if [ -f "$path/$stem.$extension" ]; then printf '%s\n' "$path/$stem.$extension" && return; fi
    done
    echo "Warning: $path: has no $stem.txt, so ${system_names[$1]} has no result for it" >&2
  elif [ "$through" = clean ]; then
    printf '%s\n' "$path"
  fi
}

add_report_arguments() {
  local index path
  for index in "${!system_names[@]}"; do
    path=$(find_scores "$index")
    [ -z "$path" ] || report_arguments+=(--scores "${system_names[index]}" "$corpus_name" "$condition_name" "$data" "$path")
  done
}

if begin_stage 0 "prepare the data"; then
  for model in "${models[@]}"; do
    [ -z "$model" ] || spoofkit info "${model%+first-window}" >/dev/null # an unavailable model stops the run early
  done
  for index in "${!corpus_names[@]}"; do
    if has_class_directories "${corpus_paths[index]}"; then
      spoofkit prepare-data own "${corpus_paths[index]}" "$work/data/clean/${corpus_names[index]}"
    fi
  done
fi

if begin_stage 1 "apply the conditions"; then for_each_set apply_condition; fi

if begin_stage 2 "score"; then for_each_set score_set; fi

if begin_stage 3 "evaluate and report"; then
  for_each_set add_report_arguments
  for extension in tex md csv; do
    report_arguments+=(--table "$work/tables/eer.$extension" --cllr-table "$work/tables/cllr.$extension")
    report_arguments+=(--robustness-table "$work/tables/robustness.$extension" --test-table "$work/tables/tests.$extension")
  done
  spoofkit report-benchmark --title "$title" ${note:+--note "$note"} ${nj:+--nj "$nj"} --bootstrap "$bootstrap" \
    --seed "$seed" --table "$work/results.tsv" --figures "$work/figures" --figure-format pdf,svg \
    "${report_arguments[@]}" "$work/report.html"
fi
