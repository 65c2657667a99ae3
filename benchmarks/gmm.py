"""EM and scoring with 512 components and 60 dimensions, as whole processes on one core."""

import shutil
import time
import warnings
from pathlib import Path

import h5py
import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import spoofkit

from harness import (
    MALLOC_ENVIRONMENT,
    ComparisonRow,
    compare_with_baseline,
    create_version_commands,
    format_comparison,
    get_peer_command,
    measure_command,
    measure_programs,
    measure_seconds,
    scale_count,
    write_wav_list,
)

ITERATION_COUNT = 10


def read_gmm(path):
    """Return the weights, means and variances of the UBM in the model file `path`."""
    with h5py.File(path) as model:
        return [model[f"ubm/{name}"][()] for name in ("weights", "means", "variances")]


def write_kaldi_model(weights, means, variances, output_path):
    """Write a diagonal GMM to `output_path` in Kaldi's binary format."""
    matrices = {"WEIGHTS": weights[None], "MEANS_INVVARS": means / variances, "INV_VARS": 1 / variances}
    rows = {name: "\n".join(" ".join(map(str, row)) for row in matrix) for name, matrix in matrices.items()}
    Path("model.txt").write_text(
        f"<DiagGMM> {' '.join(f'<{name}> [ {text} ]' for name, text in rows.items())} </DiagGMM>\n"
    )
    measure_command(f"gmm-global-copy model.txt {output_path}")


def read_frames(path):
    """Return all frames of the archive `path`, shape (frame_count, dimension)."""
    with h5py.File(path) as archive:
        return archive["data"][()]


def measure_matrix_product():
    """Return the seconds per frame of the matrix product that gives the log density of every component."""
    frames = np.ones((256, 121), np.float32)
    coefficients = np.ones((121, 512), np.float32)
    times = []
    with threadpool_limits(1):
        for _ in range(300):
            start = time.perf_counter()
            frames @ coefficients
            times.append(time.perf_counter() - start)
    return min(times) / len(frames)


def measure_gmm():
    """Yield the time per frame of EM and of scoring. All programs start from the same model."""
    write_wav_list("train", scale_count(2000))
    write_wav_list("test", scale_count(8000))
    for name in ("train", "test"):
        measure_command(
            f"spoofkit extract-feats --type lfcc {name}.scp {name}.h5 && spoofkit copy-feats {name}.h5 ark:{name}.ark"
        )
    measure_command("spoofkit train-gmm --iters 1 train.h5 start.h5")
    training = {
        "spoofkit": f"spoofkit train-gmm --init start.h5 --iters {ITERATION_COUNT} train.h5 ubm.h5",
        "scikit-learn": f"{MALLOC_ENVIRONMENT} {get_peer_command('gmm.py')} train train.h5 start.h5 {ITERATION_COUNT}",
    }
    scoring = {
        "spoofkit": "spoofkit score start.h5 test.h5",
        "scikit-learn": f"{MALLOC_ENVIRONMENT} {get_peer_command('gmm.py')} score test.h5 start.h5",
    }
    if shutil.which("gmm-global-est"):
        write_kaldi_model(*read_gmm("start.h5"), "start.mdl")
        iteration_command = "gmm-global-acc-stats em.mdl ark:train.ark sums && gmm-global-est em.mdl sums em.mdl"
        training["Kaldi"] = f"cp start.mdl em.mdl; for _ in $(seq {ITERATION_COUNT}); do {iteration_command}; done"
        scoring["Kaldi"] = "gmm-global-get-frame-likes --average=true start.mdl ark:test.ark ark,t:-"
    for task, commands, frames in (
        ("EM iteration, per frame", training, ITERATION_COUNT * len(read_frames("train.h5"))),
        ("scoring, per frame and model", scoring, len(read_frames("test.h5"))),
    ):
        yield format_comparison(
            task, measure_seconds(commands, 1), lambda seconds, count=frames: f"{1e6 * seconds / count:.2f} µs"
        )
    yield ComparisonRow("the matrix product alone, per frame", f"{1e6 * measure_matrix_product():.2f} µs")


def measure_likelihood():
    """Yield the held-out log-likelihood of each program, trained from its default initialisation."""
    write_wav_list("all", 1200)
    lines = Path("all.scp").read_text().splitlines(keepends=True)
    for name, part in (("fit", lines[:900]), ("held-out", lines[900:])):
        Path(f"{name}.scp").write_text("".join(part))
        measure_command(f"spoofkit extract-feats --type lfcc {name}.scp {name}.h5")
    measure_command("spoofkit train-gmm fit.h5 ubm.h5")
    with warnings.catch_warnings(action="ignore"):
        gmm = GaussianMixture(512, covariance_type="diag", tol=0, max_iter=ITERATION_COUNT, random_state=0)
        peer_result = gmm.fit(read_frames("fit.h5").astype(float)).score(read_frames("held-out.h5").astype(float))
    spoofkit_result = spoofkit.load_model("ubm.h5").score(read_frames("held-out.h5"))
    yield ComparisonRow(
        f"held-out log-likelihood after {ITERATION_COUNT} EM iterations",
        f"{spoofkit_result:.3f}",
        f"scikit-learn {peer_result:.3f}",
    )


def compare_versions():
    """Yield the tasks of `measure_gmm` against the baseline. Each version writes its own archives and initial model."""
    write_wav_list("train", scale_count(2000))
    write_wav_list("test", scale_count(8000))
    setup_steps = [f"spoofkit extract-feats --type lfcc ../{name}.scp {name}.h5" for name in ("train", "test")]
    setup_steps.append("spoofkit train-gmm --iters 1 train.h5 start.h5")
    measure_programs(create_version_commands(" && ".join(setup_steps)), 1, single_core=False)
    training_command = f"spoofkit train-gmm --init start.h5 --iters {ITERATION_COUNT} train.h5 ubm.h5"
    yield compare_with_baseline(f"{ITERATION_COUNT} EM iterations", training_command)
    yield compare_with_baseline("scoring", "spoofkit score start.h5 test.h5")
