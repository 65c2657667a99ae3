"""Speaker verification against nolds and Kaldi, on one core. Kaldi's programs must be on the PATH."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
from gmm import read_frames, read_gmm, write_kaldi_model

import spoofkit

from harness import (
    ENVIRONMENT,
    ComparisonRow,
    format_comparison,
    get_clip_label,
    get_clip_path,
    get_peer_command,
    measure_command,
    measure_programs,
    measure_seconds,
    read_manifest,
    write_wav_list,
)

ITERATION_COUNT = 5
RANK = 100
BAND_COUNT = 4
POSTERIORS = "gmm-global-get-post --n=20 --min-post=0.025 ubm.mdl ark:{0}.ark ark:{0}.post"
EXTRACTION = (
    f"{POSTERIORS} && ivector-extract --compute-objf-change=false final.ie ark:{{0}}.ark ark:{{0}}.post ark:{{0}}.vec"
)
SPOOFKIT_BACKEND = (
    "spoofkit train-plda data/train {0} plda.h5 && spoofkit enroll plda.h5 data/test/enrol {1} speakers.h5 && "
    "spoofkit score --trials data/test/trials speakers.h5 {1} {2}"
)


def create_kaldi_training_command(iteration_count, options=""):
    """Return Kaldi's fastest i-vector training: diagonal posteriors computed once, and no diagnostics."""
    return (
        f"gmm-global-to-fgmm ubm.mdl ubm.full && {POSTERIORS.format('train')} && "
        f"ivector-extractor-init --ivector-dim={RANK} --use-weights=false ubm.full final.ie && "
        f"for _ in $(seq {iteration_count}); do "
        f"ivector-extractor-acc-stats --compute-auxf=false {options} final.ie ark:train.ark ark:train.post sums && "
        "ivector-extractor-est --num-threads=1 final.ie sums final.ie; done"
    )


def prepare_features_and_ubm(sources):
    """Extract features from each of the dict `sources`, train a UBM, and convert both for Kaldi."""
    for name, source in sources.items():
        measure_command(f"spoofkit extract-feats --config mfcc-speaker {source} {name}.h5")
        measure_command(f"spoofkit copy-feats {name}.h5 ark:{name}.ark")
    measure_command("spoofkit train-gmm --variance-floor 0.01 train.h5 ubm.h5")
    write_kaldi_model(*read_gmm("ubm.h5"), "ubm.mdl")


def measure_nonlinear_features():
    """Yield the time per frame and band of the nonlinear measures, against nolds."""
    write_wav_list("clips", 200)
    command = "spoofkit extract-feats --type nonlinear --endpoints=false clips.scp feats.h5"
    spoofkit_result = measure_programs({"spoofkit": command}, 2)["spoofkit"].seconds / (
        BAND_COUNT * len(read_frames("feats.h5"))
    )
    peer_result = float(
        subprocess.check_output([*get_peer_command("nonlinear.py").split(), "wav/0.wav"], env=ENVIRONMENT)
    )
    seconds = {"spoofkit": spoofkit_result, "nolds, three measures,": peer_result}
    yield format_comparison(
        "five nonlinear measures, per frame and band", seconds, lambda value: f"{1000 * value:.3f} ms"
    )


def measure_verification():
    """Yield the time of UBM scoring, i-vector training and extraction, against Kaldi."""
    if not shutil.which("ivector-extract"):
        return
    write_wav_list("train", 2000)
    write_wav_list("test", 4000)
    prepare_features_and_ubm({"train": "train.scp", "test": "test.scp"})
    groups = [" ".join(f"u{9 * speaker + clip:07}" for clip in range(9)) for speaker in range(40)]
    Path("enrol").write_text(
        "".join(f"s{speaker:02} {utterance_ids}\n" for speaker, utterance_ids in enumerate(groups))
    )
    Path("trials").write_text(
        "".join(f"s{speaker:02} u{utterance_index:07}\n" for speaker in range(40) for utterance_index in range(4000))
    )
    measure_command("spoofkit enroll ubm.h5 enrol train.h5 speakers.h5")
    weights, means, variances = read_gmm("ubm.h5")
    with h5py.File("speakers.h5") as file:
        for speaker, shifts in enumerate(file["speakers"]):
            write_kaldi_model(weights, means + shifts * np.sqrt(variances), variances, f"s{speaker:02}.mdl")
    kaldi_scoring = (
        "gmm-gselect --n=5 ubm.mdl ark:test.ark ark:top && for model in ubm.mdl s??.mdl; do "
        "gmm-global-get-frame-likes --average=true --gselect=ark,s,cs:top $model ark:test.ark ark,t:$model.likes; done"
    )
    for task, arguments, kaldi_command in (
        ("UBM scoring, 160,000 trials", "score --trials trials speakers.h5 test.h5 scores", kaldi_scoring),
        (
            f"i-vector training, 2,000 clips, {ITERATION_COUNT} iterations",
            f"train-ivector --rank {RANK} --iters {ITERATION_COUNT} ubm.h5 train.h5 ivector.h5",
            create_kaldi_training_command(ITERATION_COUNT, "--update-variances=false"),
        ),
        (
            "i-vector extraction, 4,000 clips",
            "extract-embeddings --model ivector.h5 test.h5 v.h5",
            EXTRACTION.format("test"),
        ),
    ):
        yield format_comparison(
            task, measure_seconds({"spoofkit": f"spoofkit {arguments}", "Kaldi": kaldi_command}, 1), "{:.1f} s".format
        )
    log_likelihoods = [
        np.loadtxt(f"{name}.mdl.likes", usecols=1) for name in ("ubm", *(f"s{index:02}" for index in range(40)))
    ]
    difference = np.abs(np.loadtxt("scores", usecols=2) - (np.array(log_likelihoods[1:]) - log_likelihoods[0]).ravel())
    yield ComparisonRow(
        "difference from Kaldi's UBM scores", f"median {np.median(difference):.1g}, largest {difference.max():.1g}"
    )


def link_as_timit():
    """Create TIMIT/ with links to ten bona fide clips of each speaker of the proxy corpus."""
    clip_counts = Counter()
    for row in read_manifest():
        speaker = row["speaker"]
        if get_clip_label(row) == "bonafide" and clip_counts[speaker] < 10:
            directory = Path("TIMIT", "TRAIN" if row["part"] == "train" else "TEST", speaker)
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f"SX{clip_counts[speaker]}.flac").symlink_to(get_clip_path(row))
            clip_counts[speaker] += 1


def measure_ivector_eer():
    """Yield the i-vector EER of spoofkit and of Kaldi, from the same features and UBM, on clean speech."""
    if not shutil.which("ivector-extract"):
        return
    link_as_timit()
    measure_command("spoofkit prepare-data timit TIMIT data")
    prepare_features_and_ubm({"train": "data/train", "test": "data/test"})
    measure_command(
        f"spoofkit train-ivector --rank {RANK} ubm.h5 train.h5 ivector.h5 && "
        "spoofkit extract-embeddings --model ivector.h5 train.h5 vectors.h5 && "
        + SPOOFKIT_BACKEND.format("vectors.h5", "test.h5", "spoofkit")
    )
    normalisation = "ivector-transform lda ark:{0}.vec ark:- | ivector-normalize-length ark:- ark:{0}.unit"
    kaldi_backend = (
        f"{EXTRACTION.format('train')} && {EXTRACTION.format('test')} && "
        f"ivector-compute-lda --dim={RANK} ark:train.vec ark:data/train/utt2spk lda && "
        f"{normalisation.format('train')} && {normalisation.format('test')} && "
        "ivector-compute-plda ark:data/train/spk2utt ark:train.unit plda && "
        "ivector-mean ark:data/test/enrol ark:test.unit ark:means ark:counts && cut -d' ' -f1,2 data/test/trials | "
        "ivector-plda-scoring --num-utts=ark:counts plda ark:means ark:test.unit - "
    )
    measure_command(f"{create_kaldi_training_command(10)} && {kaldi_backend} Kaldi", single_core=False)
    measure_command("for part in train test; do spoofkit copy-feats ark:$part.vec $part-vectors.h5; done")
    measure_command(SPOOFKIT_BACKEND.format("train-vectors.h5", "test-vectors.h5", "mixed"))
    cells = {}
    for name in ("spoofkit", "Kaldi", "mixed"):
        metrics = spoofkit.evaluate(name, "data/test/trials", bootstrap=1000)
        cells[name] = "{:.1f} % [{:.1f}, {:.1f}]".format(
            *100 * np.array([metrics["eer"], *metrics["intervals"]["eer"]])
        )
    yield ComparisonRow(
        "i-vector EER",
        cells["spoofkit"],
        f"Kaldi {cells['Kaldi']}; its i-vectors with spoofkit's PLDA {cells['mixed']}",
    )
