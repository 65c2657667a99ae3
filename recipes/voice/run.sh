#!/usr/bin/env bash
# Usage: run.sh --corpus DIR --work DIR [OPTIONS]
# Rebuilds the built-in speaker comparison system `voice` as WORK/voice.h5, with WORK/voice-validation.html.
#
#   --corpus DIR       LibriSpeech: SPEAKERS.TXT and dev-clean
#   --work DIR         for everything that is written
#   --seed N           for the draw of recordings and trials (0)
#   --stage N          start at, and --stop-stage N, stop after: 0 data, 1 calibrate and validate
#   --nj N             processes (default: the usable cores), or --cluster FILE|ADDRESS
#
# Example: run.sh --corpus LibriSpeech --work exp

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

systems=voice conditions=clean options=corpus
parse_options "$@"
check_systems voice
check_clean_condition
data=$work/data
# Ten women and ten men of dev-clean calibrate. Its other twenty speakers validate.
calibration_speakers="84 174 422 777 1673 1988 2035 2078 2412 2428 2902 3170 3536 3853 5536 5895 6241 6319 7850 7976"

# Prints the SPEAKER/CHAPTER/SPEAKER-CHAPTER-NUMBER.flac paths above 120 KiB, most of which last 6 s or more.
list_recordings() { find -L "$(cd "$corpus" && pwd)/dev-clean" -name '[0-9]*.flac' -size +120k | LC_ALL=C sort; }

# select_speakers IS_CALIBRATION: filters paths, keeping the calibration speakers if it is 1, and the others if it is 0
select_speakers() {
  awk -F/ -v speakers=" $calibration_speakers " -v expected="$1" '(index(speakers, " " $(NF - 2) " ") > 0) == expected'
}

# write_data_directory DIRECTORY: from paths on standard input. A chapter is a session.
# Speaker ids get a prefix, so that they differ from the numbers of any other corpus.
write_data_directory() {
  mkdir -p "$1"
  directory=$1 awk -F/ '{
    id = $NF; sub(/\.flac$/, "", id)
    print id, $0 > (ENVIRON["directory"] "/wav.scp")
    print id, "librispeech-" $(NF - 2) > (ENVIRON["directory"] "/utt2spk")
    print id, $(NF - 1) > (ENVIRON["directory"] "/utt2session")
  }'
  awk -F' *[|] *' '/^[0-9]/ { print "librispeech-" $1, tolower($2) }' "$corpus/SPEAKERS.TXT" >"$1/spk2gender"
}

if begin_stage 0 "list the data"; then
  for name in SPEAKERS.TXT dev-clean; do
    [ -e "$corpus/$name" ] || exit_with_usage_error "--corpus $corpus lacks $name"
  done
  list_recordings | select_speakers 1 | write_data_directory "$data/calibration"
  list_recordings | select_speakers 0 | write_data_directory "$data/LibriSpeech-dev-clean"
fi

if begin_stage 1 "calibrate and validate"; then
  # The scorer of `voice` has no fitted parameter, so this replaces all that the built-in file holds.
  spoofkit calibrate ${nj:+--nj "$nj"} --seed "$seed" --most 150 --about "LibriSpeech audiobooks, read in English" \
    --validation "$data/LibriSpeech-dev-clean" voice "$data/calibration" "$work/voice.h5"
fi
