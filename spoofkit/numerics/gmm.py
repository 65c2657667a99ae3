"""A Gaussian mixture with diagonal covariances, and its likelihoods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spoofkit.arrays import FloatArray, IndexArray

BLOCK_FRAMES = 512  # frames whose densities under 512 components stay in the CPU cache
# Expanding (x - m)^2 / v in float32 loses about 1e-7 of sum(m^2 / v). Components above this use float64.
_MAX_FLOAT32_CONDITION = 2e4
_MAX_LOG_GAP = 30.0  # nats below a frame's maximum log joint
_FLOAT32_ERROR_BOUND = 4e-6  # relative to sum(m^2 / v)


@dataclass(frozen=True, eq=False)
class Gmm:
    """A Gaussian mixture with the density `sum_k w_k N(x; m_k, diag(v_k))`.

    `weights` has shape (component_count,); `means` and `variances` have shape (component_count, dimension).
    """

    weights: FloatArray
    means: FloatArray
    variances: FloatArray

    def __reduce__(self) -> tuple[type, tuple[FloatArray, ...]]:
        return Gmm, (self.weights, self.means, self.variances)

    def to_arrays(self, name: str) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores in the group `name`."""
        return {f"{name}/weights": self.weights, f"{name}/means": self.means, f"{name}/variances": self.variances}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray], name: str) -> Self:
        """Invert `to_arrays`."""
        return cls(arrays[f"{name}/weights"], arrays[f"{name}/means"], arrays[f"{name}/variances"])

    @cached_property
    def centre(self) -> FloatArray:
        """The mixture's mean, which is subtracted from frames to limit float32 cancellation."""
        return (self.weights @ self.means).astype(np.float32)

    @cached_property
    def means32(self) -> FloatArray:
        """The means in float32."""
        return self.means.astype(np.float32)

    @cached_property
    def scales32(self) -> FloatArray:
        """The inverse standard deviations in float32."""
        return (self.variances**-0.5).astype(np.float32)

    @cached_property
    def _coefficients(self) -> FloatArray:
        """Log of weight times density is `[y, y^2, 1] @ coefficients`, with `y` a frame minus the centre."""
        means = self.means - self.centre
        precisions = 1 / self.variances
        constants = np.log(self.weights) - 0.5 * (means**2 * precisions + np.log(2 * np.pi * self.variances)).sum(1)
        return np.vstack(((means * precisions).T, -0.5 * precisions.T, constants))

    @cached_property
    def _coefficients32(self) -> FloatArray:
        return np.ascontiguousarray(self._coefficients, np.float32)

    @cached_property
    def _ill_conditioned_components(self) -> tuple[IndexArray, FloatArray]:
        """The indices of the components that need float64, and the log gap within which each affects a frame."""
        condition = ((self.means - self.centre) ** 2 / self.variances).sum(axis=1)
        ill_conditioned = np.flatnonzero(condition > _MAX_FLOAT32_CONDITION)
        return ill_conditioned, (_MAX_LOG_GAP + _FLOAT32_ERROR_BOUND * condition[ill_conditioned]).astype(np.float32)

    def _expand_frames(self, frames: FloatArray, dtype: type) -> FloatArray:
        """Return `[y, y^2, 1]` for each centred frame `y`, shape (frame_count, 2 * dimension + 1)."""
        dimension = frames.shape[1]
        expanded = np.empty((2 * dimension + 1, len(frames)), dtype)
        expanded[:dimension] = np.subtract(frames, self.centre, dtype=dtype).T
        expanded[-1] = 1
        np.square(expanded[:dimension], out=expanded[dimension:-1])
        return expanded.T

    def iterate_log_joints(self, frames: FloatArray) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
        """Yield `(rows, log_joints, maxima)` for each block of `frames`, shape (frame_count, dimension).

        `log_joints[t, k]` is `log w_k + log N(x_t; m_k, v_k)`, and `maxima` holds its row maxima. The buffer of
        `log_joints` is reused by the next block.
        """
        buffer = np.empty((min(BLOCK_FRAMES, len(frames)), len(self.weights)), np.float32)
        has_ill_conditioned_components = len(self._ill_conditioned_components[0]) > 0
        for start in range(0, len(frames), BLOCK_FRAMES):
            rows = slice(start, start + BLOCK_FRAMES)
            block = frames[rows]
            log_joints = np.matmul(
                self._expand_frames(block, np.float32), self._coefficients32, out=buffer[: len(block)]
            )
            maxima = _compute_row_maxima(log_joints)
            if has_ill_conditioned_components:
                self._recompute_in_float64(block, log_joints, maxima)
            yield rows, log_joints, maxima

    def _recompute_in_float64(self, frames: FloatArray, log_joints: FloatArray, maxima: FloatArray) -> None:
        """Correct `log_joints` and `maxima` in place, for frames that an ill-conditioned component may affect."""
        components, margins = self._ill_conditioned_components
        is_within_margin = log_joints.take(components, axis=1) + margins > maxima[:, None]
        if not is_within_margin.any():
            return
        rows = np.flatnonzero(is_within_margin.any(axis=1))
        expanded = self._expand_frames(frames[rows], np.float64)
        log_joints[rows[:, None], components] = expanded @ self._coefficients[:, components]
        maxima[rows] = _compute_row_maxima(log_joints[rows])

    def compute_log_likelihoods(self, frames: FloatArray) -> FloatArray:
        """Return the log density in nats of each row of `frames`, shape (frame_count, dimension)."""
        log_likelihoods = np.empty(len(frames))
        for rows, log_joints, maxima in self.iterate_log_joints(frames):
            log_joints -= maxima[:, None]
            np.maximum(log_joints, self._floor[: len(log_joints)], out=log_joints)
            log_likelihoods[rows] = maxima + np.log(np.exp(log_joints, out=log_joints) @ self._ones, dtype=np.float64)
        return log_likelihoods

    @cached_property
    def _floor(self) -> FloatArray:
        """A lower bound that avoids slow subnormals in `exp`. NumPy clips faster by an array than by a scalar."""
        return np.full((BLOCK_FRAMES, len(self.weights)), -_MAX_LOG_GAP, np.float32)

    @cached_property
    def _ones(self) -> FloatArray:
        return np.ones(len(self.weights), np.float32)


def _compute_row_maxima(matrix: FloatArray) -> FloatArray:
    """NumPy's argmax along rows is three times as fast as its max."""
    return matrix[np.arange(len(matrix)), matrix.argmax(axis=1)]
