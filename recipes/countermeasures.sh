# shellcheck shell=bash disable=SC2154,SC2034
# The countermeasures that the LA, SASV and own-data recipes share.
# TREATMENT names a version of the data: `clean`, or a condition such as `white-10`.

gmm_systems="lfcc-gmm hires-lfcc-gmm cqcc-gmm rp-gmm gfcc-gmm rp-gfcc-gmm"
all_systems="$gmm_systems ensemble aasist ssl"
components=512 iters=10 aasist=aasist ssl_model=ssl ssl_layers=2,3,4 rate=16000 silence=keep
options+=" components iters aasist ssl_model ssl_layers"

# get_data_path PART TREATMENT
get_data_path() { if [ "$2" = clean ]; then echo "$work/data/$1"; else echo "$work/data/$1.$2"; fi; }

# get_calibrated_path SYSTEM TREATMENT: the system file before its test is recorded
get_calibrated_path() { echo "$work/parts/$2/$1.calibrated.h5"; }

# get_model_path SYSTEM TREATMENT: the system file for users
get_model_path() { if [ "$2" = clean ]; then echo "$work/models/$1.h5"; else echo "$work/models/$1.$2.h5"; fi; }

check_silence_option() { is_in_list "$silence" "keep trim" || exit_with_usage_error "--silence takes keep or trim, not '$silence'"; }

# Stops the recipe before any work if a network that it needs is unavailable.
check_networks() {
  if is_in_list aasist "$systems"; then spoofkit info "$aasist" >/dev/null; fi
  if is_in_list ssl "$systems"; then spoofkit info "$ssl_model" >/dev/null; fi
}

# train_system SYSTEM TREATMENT: trains the system's models, and calibrates them on dev.
# The functions below read and update its local variables.
train_system() {
  local treatment=$2 parts=$work/parts/$2 feats=$work/feats train dev copies
  local subsystem_paths=() calibration_options=(--about "$about, dev part" --seed "$seed")
  train=$(get_data_path train "$2")
  dev=$(get_data_path dev "$2")
  case $1 in
    ensemble) train_ensemble ;;
    ssl) train_ssl_backend ;;
    aasist)
      subsystem_paths=("$aasist")
      calibration_options+=(--first-window)
      ;;
    *) train_gmm_subsystem "${1%-gmm}" "$components" "$1" ;;
  esac
  if [ "$silence" = keep ]; then calibration_options+=(--keep-silence); fi
  run_step calibrate "${calibration_options[@]}" "${subsystem_paths[@]}" "$dev" "$(get_calibrated_path "$@")"
}

# publish_system SYSTEM TREATMENT TEST_PART SCORES: writes the system file for users, with its test and the audit.
# Scores that `record-test` refuses, such as those of training data, are removed so that no later stage reports them.
publish_system() {
  local test_options=(--key "$work/data/$3" --about "$about, $3 part")
  if [ -f "$work/audit.json" ]; then test_options+=(--audit "$work/audit.json"); fi
  if ! run_step record-test "${test_options[@]}" "$(get_calibrated_path "$1" "$2")" "$4" "$(get_model_path "$1" "$2")"; then
    rm -f "$4"
    exit 1
  fi
}

# extract_training_features CONF
extract_training_features() {
  if [ "$1" = rp-gfcc ]; then
    extract_training_features rp
    extract_training_features gfcc
    run_step fuse --method adaptive "$feats/rp.$treatment.h5" "$feats/gfcc.$treatment.h5" "$feats/$1.$treatment.h5"
  else
    run_step extract-feats --sample-frequency "$rate" --config "$conf/$1.conf" "$train" "$feats/$1.$treatment.h5"
  fi
}

# train_gmm_subsystem CONF COMPONENT_COUNT NAME [OPTION...]
train_gmm_subsystem() {
  extract_training_features "$1"
  subsystem_paths+=("$parts/$3.h5")
  run_step train-gmm --key "$train" --components "$2" --iters "$iters" --seed "$seed" "${@:4}" \
    "$feats/$1.$treatment.h5" "$parts/$3.h5"
}

# train_backend_subsystem VECTORS NAME [OPTION...]
train_backend_subsystem() {
  subsystem_paths+=("$parts/$2.h5")
  spoofkit step "$work/stamps" train-backend --key "$copies" "${@:3}" "$feats/$1.$treatment.h5" "$parts/$2.h5"
}

# Sets `copies` to the training set with a vocoded copy of each bona fide utterance.
add_copy_synthesis() {
  copies=$train.copies
  run_step augment --copy-synthesis pulses,griffin-lim,phase-vocoder --seed "$seed" "$train" "$copies"
}

train_ensemble() {
  local component_count=$((components < 64 ? components : 64)) floor=(--variance-floor 0.01) directory name
  add_copy_synthesis
  # Most fakes have been resampled, and so has any real recording with a higher sample rate. Resampling half of all
  # utterances keeps the resampler's roll-off from becoming a cue.
  for directory in "$train" "$copies" "$dev"; do
    run_step augment --through resampling --draws 1 --seed "$seed" "$directory" "$directory.varied"
  done
  train+=.varied copies+=.varied dev+=.varied treatment+=.varied

  train_gmm_subsystem rp "$component_count" spectrum "${floor[@]}"
  train_gmm_subsystem rpcc "$component_count" residual-phase "${floor[@]}"
  train_gmm_subsystem joins $(((component_count + 3) / 4)) joins-frames-one-class "${floor[@]}" --one-class
  train_gmm_subsystem excitation $(((component_count + 1) / 2)) excitation "${floor[@]}"
  train_gmm_subsystem phase $(((component_count + 1) / 2)) phase "${floor[@]}"

  for name in rp phase joins; do
    run_step extract-feats --sample-frequency "$rate" --config "$conf/$name.conf" --pool quantiles "$copies" \
      "$feats/$name-pooled.$treatment.h5"
  done
  run_step extract-feats --sample-frequency "$rate" --type room "$copies" "$feats/room.$treatment.h5"
  train_backend_subsystem room room --cost 0.03 --per-attack
  train_backend_subsystem rp-pooled pooled-spectrum --cost 0.03
  train_backend_subsystem phase-pooled pooled-phase --cost 0.03 --per-attack
  train_backend_subsystem phase-pooled phase-one-class --method one-class
  train_backend_subsystem joins-pooled pooled-joins --cost 0.03 --per-attack
  train_backend_subsystem joins-pooled joins-one-class --method one-class
}

train_ssl_backend() {
  add_copy_synthesis
  run_step extract-embeddings --model "$ssl_model" --layers "$ssl_layers" --with-deltas "$copies" "$feats/ssl.$treatment.h5"
  train_backend_subsystem ssl ssl --per-attack
}
