"""Write this directory's files with a given release: `python generate.py SPOOFKIT_COMMAND [OUTPUT_DIRECTORY]`.

A file is named KIND.h5 or KIND.VARIANT.h5. The 0.2.0 directory covers the nnet and tandem-backend kinds.
"""

import gzip
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile
import soxr

HERE = Path(__file__).resolve().parent
VERSION = HERE.name
FRAME_OPTIONS = "--nj 1 --type lfcc --num-ceps 3 --delta-order 0 --vad true"
VECTOR_OPTIONS = "--nj 1 --num-ceps 3 --pool mean-std"
SVM_OPTIONS = "--nj 1 --cost 1"
ENROLLMENT = "data/dev.enrol/spk2utt data/dev.enrol"

# Outputs under `out` are kept. Calibration and fusion use the dev set, and record-test uses the eval set.
BUILD_COMMANDS = f"""
synthesize-corpus --nj 1 --speakers 4 --clips 6 LA
prepare-data asvspoof2019_la LA data
disguise --nj 1 --semitones -4,4 --keep-originals data/train.bonafide data/shifted-train
disguise --nj 1 --semitones -4,4 --keep-originals data/dev.enrol data/shifted-dev
extract-feats {FRAME_OPTIONS} data/train frames.h5
extract-feats {VECTOR_OPTIONS} data/train vectors.h5
extract-feats {VECTOR_OPTIONS} data/shifted-train shifted.h5
train-gmm --nj 1 --components 2 --key data/train frames.h5 out/gmm.h5
train-gmm --nj 1 --components 4 frames.h5 out/ubm.h5
train-ivector --nj 1 --rank 3 --iters 2 out/ubm.h5 frames.h5 out/ivector.h5
extract-embeddings --nj 1 --model out/ivector.h5 data/train ivectors.h5
train-plda data/train/utt2spk ivectors.h5 out/plda.h5
train-plda --scoring cosine --lda-dim 2 data/train/utt2spk ivectors.h5 out/plda.cosine.h5
train-svm {SVM_OPTIONS} --key data/train vectors.h5 out/svm.linear.h5
train-svm {SVM_OPTIONS} --key data/train --kernel rbf --gamma 0.2 --first-values 4 vectors.h5 out/svm.rbf.h5
train-svm {SVM_OPTIONS} --key data/train --column speaker vectors.h5 out/svm.classes.h5
train-svm {SVM_OPTIONS} --key data/shifted-train --kernel rbf --estimate semitones shifted.h5 out/svm.estimate.h5
train-svm {SVM_OPTIONS} --key data/shifted-train shifted.h5 detector.h5
train-backend --key data/train ivectors.h5 out/linear.h5
train-backend --key data/train --per-attack vectors.h5 out/linear.heads.h5
train-backend --key data/train --method one-class vectors.h5 out/one-class.h5
train-backend --key data/train --trials 200 ivectors.h5 vectors.h5 tandem.h5
enroll --nj 1 out/ubm.h5 {ENROLLMENT} out/speakers.ubm.h5
enroll --nj 1 --cohort data/train.bonafide --norm t out/ubm.h5 {ENROLLMENT} out/speakers.ubm-cohort.h5
enroll --nj 1 out/ivector.h5 {ENROLLMENT} out/speakers.ivector.h5
enroll --nj 1 out/plda.h5 {ENROLLMENT} out/speakers.plda.h5
enroll --nj 1 out/plda.cosine.h5 {ENROLLMENT} out/speakers.cosine.h5
enroll --nj 1 --cohort ivectors.h5 --cohort-top 10 out/plda.h5 {ENROLLMENT} out/speakers.plda-cohort.h5
enroll --nj 1 tandem.h5 {ENROLLMENT} out/speakers.tandem-backend.h5
extract-feats {FRAME_OPTIONS} clip.flac out/features.dropped-frames.h5
extract-feats {FRAME_OPTIONS} --allow-upsample rates out/features.resampled.h5
extract-embeddings --nj 1 --model out/ivector.h5 clip.flac out/features.embeddings.h5
copy-feats out/features.dropped-frames.h5 matrices.npz
copy-feats matrices.npz out/features.imported.h5
train-gmm --nj 1 --components 2 out/features.imported.h5 out/ubm.imported.h5
extract-feats --nj 1 --type envelope --num-ceps 3 clip.flac x.h5
extract-feats --nj 1 --num-ceps 3 clip.flac y.h5
fuse --nj 1 --method adaptive --save out/feature-fusion.h5 x.h5 y.h5 out/features.fused.h5
fuse --nj 1 --method concat --save out/feature-fusion.concat.h5 x.h5 y.h5 out/features.concat.h5
train-gmm --nj 1 --components 2 out/features.fused.h5 out/ubm.fused.h5
train-gmm --nj 1 --components 2 out/features.concat.h5 out/ubm.concat.h5
score --nj 1 out/gmm.h5 data/dev out/cm.txt
score --nj 1 --trials data/dev/trials out/speakers.ubm.h5 data/dev out/asv.txt
fuse --method logistic --key data/dev --save out/score-fusion.logistic.h5 out/cm.txt fused.txt
fuse --method sasv --key data/dev/trials --save out/score-fusion.sasv.h5 out/asv.txt out/cm.txt fused.txt
fuse --method product-sigmoid --save out/score-fusion.product-sigmoid.h5 out/asv.txt out/cm.txt fused.txt
fuse --weights 0.3,0.7 --save out/score-fusion.weights.h5 out/asv.txt out/cm.txt fused.txt
calibrate --nj 1 --about synthetic out/gmm.h5 out/svm.rbf.h5 out/one-class.h5 data/dev out/system.h5
calibrate --nj 1 --about synthetic out/linear.h5 data/dev out/system.ivector.h5
calibrate --nj 1 --about synthetic --shift out/svm.estimate.h5 detector.h5 data/shifted-dev out/system.shift.h5
score --nj 1 out/system.h5 data/eval eval.txt
record-test --key data/eval --about held-out out/system.h5 eval.txt out/system.tested.h5
"""


def list_scoring_cases():
    """Return one list of commands per case. The last command of each prints the scores."""
    cases = []
    for kind in ("gmm", "ubm", "svm", "linear", "one-class", "speakers", "system"):
        paths = sorted(Path(VERSION).glob(f"{kind}.*"))
        cases += [[f"score {path} clip.flac"] for path in paths if path.name != "ubm.imported.h5"]
    for name in ("ivector", "plda", "plda.cosine"):
        cases.append([f"enroll {VERSION}/{name}.h5 spk2utt clip.flac out.h5", "score out.h5 other.flac"])
    archive_models = {
        "dropped-frames": "gmm",
        "resampled": "gmm",
        "embeddings": "linear",
        "imported": "ubm.imported",
        "fused": "ubm.fused",
        "concat": "ubm.concat",
    }
    for archive, model in archive_models.items():
        cases.append([f"score {VERSION}/{model}.h5 {VERSION}/features.{archive}.h5"])
    for fusion, model in (("feature-fusion", "ubm.fused"), ("feature-fusion.concat", "ubm.concat")):
        cases.append(
            [
                "extract-feats --type envelope --num-ceps 3 other.flac x.h5",
                "extract-feats --num-ceps 3 other.flac y.h5",
                f"fuse --load {VERSION}/{fusion}.h5 x.h5 y.h5 z.h5",
                f"score {VERSION}/{model}.h5 z.h5",
            ]
        )
    cases.append([f"fuse --load {VERSION}/score-fusion.logistic.h5 {VERSION}/cm.txt -"])
    for method in ("sasv", "product-sigmoid", "weights"):
        cases.append([f"fuse --load {VERSION}/score-fusion.{method}.h5 {VERSION}/asv.txt {VERSION}/cm.txt -"])
    return cases


def build_files(run_command, output_directory):
    """Run BUILD_COMMANDS in the working directory, and copy the outputs and keys to `output_directory`."""
    Path("out").mkdir()
    Path("rates").mkdir()
    shutil.copy(HERE.parent / "clip.flac", ".")
    samples, rate = soundfile.read("clip.flac", dtype=np.float32)
    for new_rate in (8000, 22050):
        soundfile.write(f"rates/{new_rate}.wav", soxr.resample(samples, rate, new_rate), new_rate)
    for command in BUILD_COMMANDS.strip().splitlines():
        run_command(command)
    shutil.copy("data/dev/trials", "out/trials.txt")
    labels, attacks = (Path("data/dev", name).read_text().splitlines() for name in ("utt2label", "utt2attack"))
    rows = [f"{label} {attack.split()[1]}\n" for label, attack in zip(labels, attacks, strict=True)]
    Path("out/key.txt").write_text("".join(rows))
    shutil.copytree("out", output_directory, dirs_exist_ok=True)


def record_scores(run_command, output_directory):
    """Score the files of `output_directory` from the working directory, and write expected.json."""
    shutil.copytree(output_directory, VERSION)
    for name in ("clip.flac", "other.flac", "spk2utt"):
        shutil.copy(HERE.parent / name, ".")
    cases = []
    for commands in list_scoring_cases():
        outputs = [run_command(command) for command in commands]
        cases.append({"commands": commands, "scores": [float(line.split()[-1]) for line in outputs[-1].splitlines()]})
    (output_directory / "expected.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


def generate_files(run_command, output_directory):
    """Build and score in separate temporary directories, so that no stored absolute path resolves."""
    for stage in (build_files, record_scores):
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            stage(run_command, output_directory)
    # An archive occupies at least 140 kB, nearly all of it HDF5 chunk padding.
    for path in output_directory.glob("features.*.h5"):
        path.with_suffix(".h5.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()


def run_subprocess(command):
    arguments = [*shlex.split(sys.argv[1]), *command.split()]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    generate_files(run_subprocess, Path(sys.argv[2]).resolve() if sys.argv[2:] else HERE)
