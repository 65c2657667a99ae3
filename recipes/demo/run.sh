#!/usr/bin/env bash
# Usage: run.sh [--work DIR] [--recipe NAME] [OPTIONS]
# Makes a small corpus of synthetic speech, and runs a recipe on it, offline and without torch.
#
#   --work DIR      the output directory (default: exp/demo)
#   --recipe NAME   asvspoof2019_la (the default), sasv2022, timit or disguise: one for each of the four papers;
#                   or all, which writes to WORK/NAME
#
# It also takes the recipes' --systems, --conditions, --noise-dir, --bootstrap, --seed, --stage, --stop-stage, --nj
# and --cluster.
#
# Example: run.sh --work exp/demo --systems lfcc-gmm

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

work=exp/demo
recipe=asvspoof2019_la
systems=default
conditions=default
options=recipe
note="The speech in this demo is synthetic. Its figures say nothing about real speech or about any corpus."
parse_options "$@"
all_recipes="asvspoof2019_la sasv2022 timit disguise"
is_in_list "$recipe" "$all_recipes all" || exit_with_usage_error "unknown recipe $recipe; choose from ${all_recipes// /, }, all"

# run_demo RECIPE WORK. The array `defaults` holds the systems, the conditions, the clip count and any further options.
run_demo() {
  local defaults layout=$1
  case $1 in
    asvspoof2019_la) defaults=("lfcc-gmm hires-lfcc-gmm cqcc-gmm rp-gmm gfcc-gmm rp-gfcc-gmm" "clean white-20 white-10" 12) ;;
    sasv2022) defaults=(gmm-tandem clean 12) layout=asvspoof2019_la ;;
    timit) defaults=("mfcc-ubm chaotic" "clean white-10" 4) ;;
    disguise) defaults=(mfcc-svm clean 4) ;;
  esac
  run_step synthesize-corpus --layout "$layout" --clips "${defaults[2]}" --seed "$seed" "$2/corpus"
  [ "$1" = sasv2022 ] || [ "$1" = timit ] || defaults+=(--about "synthetic speech")
  bash "$recipes/$1/run.sh" --corpus "$2/corpus" --work "$2" --components 32 --title "spoofkit demo" --note "$note" \
    --systems "${systems/#default/${defaults[0]}}" --conditions "${conditions/#default/${defaults[1]}}" --seed "$seed" \
    --bootstrap "$bootstrap" --stage "$stage" --stop-stage "$stop_stage" ${nj:+--nj "$nj"} \
    ${noise_dir:+--noise-dir "$noise_dir"} "${defaults[@]:3}"
}

if [ "$recipe" = all ]; then
  for name in $all_recipes; do run_demo "$name" "$work/$name"; done
else
  run_demo "$recipe" "$work"
fi
echo "$note"
