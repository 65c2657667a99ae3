"""gmm.py train|score FEATS.h5 UBM.h5 [ITERATIONS]: scikit-learn in float32, from spoofkit's initial model."""

import sys
import warnings
from itertools import pairwise

import h5py
import numpy as np
from sklearn.mixture import GaussianMixture

warnings.simplefilter("ignore")
action, archive_path, model_path, *iteration_counts = sys.argv[1:]
with h5py.File(archive_path) as archive, h5py.File(model_path) as model:
    frames = archive["data"][()]
    offsets = archive["offsets"][()]
    weights, means, variances = (model[f"ubm/{name}"][()] for name in ("weights", "means", "variances"))
centre = weights @ means  # EM in float32 fails without centring and a high variance floor.
frames -= centre.astype(np.float32)
gmm = GaussianMixture(len(weights), covariance_type="diag", tol=0, reg_covar=0.1, warm_start=True)
gmm.weights_ = weights.astype(np.float32)
gmm.means_ = (means - centre).astype(np.float32)
gmm.precisions_cholesky_ = (variances**-0.5).astype(np.float32)
if action == "train":
    gmm.converged_ = False
    gmm.lower_bound_ = -np.inf
    gmm.max_iter = int(iteration_counts[0])
    gmm.fit(frames)
else:
    for start, stop in pairwise(offsets):
        print(gmm.score(frames[start:stop]))
