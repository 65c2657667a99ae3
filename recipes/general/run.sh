#!/usr/bin/env bash
# Usage: run.sh --work DIR [OPTIONS]
# Rebuilds the built-in `general` as WORK/models/general.h5, and validates it by leaving whole sources out.
#
#   --work DIR        receives everything that is written; a rerun skips what is up to date
#   --list FILE       where the recordings are (default: the field set, recordings.tsv.gz beside this script)
#   --clones DIR      read the recordings from the Git clones below DIR, and not from GitHub
#   --extra-data DIR  a data directory of your own, with utt2label and utt2origin or utt2spk, to train on as well
#   --acoustics DIR   impulse responses in rooms, loudspeakers and microphones, and recordings in noise
#   --about TEXT      what `spoofkit check` calls the recordings when it quotes error rates
#   --folds N         groups of sources to leave out in turn (10)
#   --bootstrap N     bootstrap replicates for the report's intervals (1000), and --seed N (0)
#   --stage N         start at, and --stop-stage N, stop after: 0 data, 1 train, 2 report
#   --nj N            processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --acoustics acoustics --extra-data data/our-calls --work exp/general

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
options="list clones extra_data acoustics about folds"
systems=general conditions=clean title="The general detector, on sources that were left out"
list=$recipes/general/recordings.tsv.gz clones='' extra_data='' acoustics='' about="other public sources" folds=10
parse_options "$@"
check_systems general
check_clean_condition

if begin_stage 0 "fetch the recordings"; then
  spoofkit fetch-recordings --skip-bad ${clones:+--clones "$clones"} "$list" "$work/field"
fi

if begin_stage 1 "train, calibrate and cross-validate"; then
  run_step train-detector --skip-bad --folds "$folds" --seed "$seed" --about "$about" \
    ${acoustics:+--acoustics "$acoustics"} --scores "$work/scores/clean/field/general.txt" \
    "$work/field/data" ${extra_data:+"$extra_data"} "$work/models/general.h5"
fi

if begin_stage 2 "evaluate and report"; then
  evaluate_systems field clean --threshold 0
  write_report "$work/models/general.h5"
  echo "Next: spoofkit check $work/models/general.h5 FILE" >&2
fi
