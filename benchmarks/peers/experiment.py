"""experiment.py LA: the lfcc-gmm experiment from soundfile, librosa and float32 scikit-learn, on two cores.

For speed, it uses one process per core, initialises EM from random frames, and scores files in batches.
"""

import multiprocessing
import sys
import warnings
from pathlib import Path

import numpy as np
import soundfile
from librosa_features import create_extractor
from sklearn.metrics import roc_curve
from sklearn.mixture import GaussianMixture

warnings.simplefilter("ignore")
root = Path(sys.argv[1])
extract_features = create_extractor("lfcc")
extract_features(np.ones(800, np.float32))  # This loads librosa before the fork


def read_protocol(part):
    """Return the audio paths of `part`, and whether each is bona fide."""
    rows = [line.split() for line in next(root.glob(f"*cm_protocols/*.{part}.*")).read_text().splitlines()]
    return [root / f"ASVspoof2019_LA_{part}/flac/{row[1]}.flac" for row in rows], np.array(
        [row[4] == "bonafide" for row in rows]
    )


def read_features(path):
    """Return the LFCC of the audio file `path`."""
    return extract_features(soundfile.read(path, dtype="float32")[0]).astype(np.float32)


def fit_gmm(frames):
    """Return a 512-component diagonal GMM after 10 EM iterations on `frames`."""
    options = {"covariance_type": "diag", "init_params": "random_from_data", "reg_covar": 1e-2, "random_state": 0}
    return GaussianMixture(512, max_iter=10, tol=0, **options).fit(frames)


def score_files(paths):
    """Return the mean log-likelihood ratio of each of `paths`."""
    matrices = list(map(read_features, paths))
    frames = (np.concatenate(matrices) - centre) / scale
    frame_counts = np.array(list(map(len, matrices)))
    return (
        np.add.reduceat(
            bonafide_gmm.score_samples(frames) - spoof_gmm.score_samples(frames), np.cumsum(frame_counts) - frame_counts
        )
        / frame_counts
    )


paths, is_bonafide = read_protocol("train")
with multiprocessing.get_context("fork").Pool(2) as pool:
    matrices = pool.map(read_features, paths, 16)
    sample = np.concatenate(matrices[::10])
    centre = sample.mean(axis=0)  # EM in float32 fails without standardisation and a variance floor.
    scale = sample.std(axis=0)
    classes = [
        np.concatenate([matrix for matrix, label in zip(matrices, is_bonafide, strict=True) if label == class_label])
        for class_label in (True, False)
    ]
    bonafide_gmm, spoof_gmm = pool.map(fit_gmm, [(frames - centre) / scale for frames in classes], 1)
with multiprocessing.get_context("fork").Pool(2) as pool:
    for part in ("dev", "eval"):
        paths, is_bonafide = read_protocol(part)
        scores = np.concatenate(pool.map(score_files, [paths[start : start + 8] for start in range(0, len(paths), 8)]))
        false_alarms, hits, _ = roc_curve(is_bonafide, scores)
        print(part, false_alarms[np.abs(false_alarms + hits - 1).argmin()])
