"""The multilayer perceptron back-end of SASV 2022's Baseline 2, trained in NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray, IndexArray
from spoofkit.errors import DataError
from spoofkit.numerics.standardisation import fit_standardisation

HIDDEN_SIZES = (256, 128, 64)
_LEAKY_RELU_SLOPE = np.float32(0.3)
_TARGET_WEIGHT = 0.9
# The baseline uses batches of 24 at a rate of 1e-4; one step here equals four of those.
_BATCH_SIZE = 96
_LEARNING_RATE = 4e-4
_LEARNING_RATE_DECAY = 4e-4
_WEIGHT_DECAY = 1e-3


@dataclass(frozen=True, eq=False)
class Mlp:
    """A leaky ReLU network from concatenated enrolment, test and countermeasure embeddings to target log odds."""

    centre: FloatArray
    scale: FloatArray
    layers: list[FloatArray]  # the last row of each is its bias

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the arrays that a model file stores."""
        layers = {f"mlp/layer{index}": layer for index, layer in enumerate(self.layers)}
        return {"mlp/centre": self.centre, "mlp/scale": self.scale, **layers}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> Self:
        """Invert `to_arrays`."""
        layers = [arrays[f"mlp/layer{index}"] for index in range(len(HIDDEN_SIZES) + 1)]
        return cls(arrays["mlp/centre"], arrays["mlp/scale"], layers)

    def compute_activations(self, inputs: FloatArray) -> list[FloatArray]:
        """Return the standardised `inputs`, shape (trial_count, dimension), and then each layer's output."""
        activations: list[FloatArray] = [(inputs - self.centre) * self.scale]
        for layer in self.layers:
            sums = activations[-1] @ layer[:-1] + layer[-1]
            activations.append(sums if layer is self.layers[-1] else np.maximum(sums, _LEAKY_RELU_SLOPE * sums))
        return activations

    def compute_gradients(self, inputs: FloatArray, is_target: BoolArray) -> tuple[float, list[FloatArray]]:
        """Return the class-weighted cross-entropy of `inputs`, and its gradient for each layer."""
        *layer_inputs, log_odds = self.compute_activations(inputs)
        signs = np.where(is_target, 1, -1).astype(log_odds.dtype)[:, None]
        weights = np.where(signs > 0, _TARGET_WEIGHT, 1 - _TARGET_WEIGHT).astype(log_odds.dtype)
        weights /= weights.sum()
        losses = np.logaddexp(0, -signs * log_odds)
        gradients: list[FloatArray] = []
        errors = weights * signs * np.expm1(-losses)
        for layer, layer_input in zip(self.layers[::-1], layer_inputs[::-1], strict=True):
            gradients.append(np.vstack((layer_input.T @ errors, errors.sum(axis=0))))
            if layer is not self.layers[0]:
                errors = errors @ layer[:-1].T * np.where(layer_input > 0, 1, _LEAKY_RELU_SLOPE)
        return float(np.vdot(weights, losses)), gradients[::-1]


class TandemExamples(NamedTuple):
    """Training data with one row per utterance."""

    vectors: FloatArray  # the speaker embedding, then the countermeasure's
    speaker_dimension: int
    speakers: IndexArray  # indices from 0
    is_bonafide: BoolArray


def sample_trials(
    examples: TandemExamples, count: int, rng: np.random.Generator
) -> tuple[IndexArray, IndexArray, BoolArray]:
    """Return the enrolment rows, test rows and target flags of `count` random trials.

    In expectation, half are targets, a quarter are nontargets and a quarter are spoofs.
    """
    bonafide_rows = np.flatnonzero(examples.is_bonafide)
    spoof_rows = np.flatnonzero(~examples.is_bonafide)
    bonafide_rows = bonafide_rows[np.argsort(examples.speakers[bonafide_rows], kind="stable")]
    utterance_counts = np.bincount(examples.speakers[bonafide_rows], minlength=examples.speakers.max() + 1)
    start_indices = np.cumsum(utterance_counts) - utterance_counts
    bonafide_speakers = np.flatnonzero(utterance_counts)
    target_speakers = np.flatnonzero(utterance_counts > 1)
    if len(bonafide_speakers) < 2 or not len(target_speakers):
        raise DataError("needs two or more speakers with real speech, and one with several utterances; give utt2spk")
    trial_types = rng.integers(4, size=count)
    spoofs = rng.choice(spoof_rows, count)
    is_target = trial_types < 2
    trial_masks = [is_target, trial_types == 2]  # targets and nontargets; the rest are spoofs
    speaker_indices = rng.integers(len(bonafide_speakers), size=count)
    impostors = bonafide_speakers[
        (speaker_indices + rng.integers(1, len(bonafide_speakers), size=count)) % len(bonafide_speakers)
    ]
    spoofed_speakers = np.where(
        utterance_counts[examples.speakers[spoofs]] > 0, examples.speakers[spoofs], bonafide_speakers[speaker_indices]
    )
    enrolled = np.select(
        trial_masks, [rng.choice(target_speakers, count), bonafide_speakers[speaker_indices]], spoofed_speakers
    )
    enrolment_offsets = rng.integers(utterance_counts[enrolled])
    test_offsets = (enrolment_offsets + rng.integers(1, np.maximum(2, utterance_counts[enrolled]))) % utterance_counts[
        enrolled
    ]
    targets = bonafide_rows[start_indices[enrolled] + test_offsets]
    nontargets = bonafide_rows[start_indices[impostors] + rng.integers(utterance_counts[impostors])]
    return (
        bonafide_rows[start_indices[enrolled] + enrolment_offsets],
        np.select(trial_masks, [targets, nontargets], spoofs),
        is_target,
    )


def fit_mlp(examples: TandemExamples, trial_count: int, rng: np.random.Generator) -> tuple[Mlp, list[float]]:
    """Train by Adam on `trial_count` sampled trials; return the network and the mean loss of each tenth."""
    vectors = examples.vectors
    speaker_dimension = examples.speaker_dimension
    centre, scale = (part.astype(np.float32) for part in fit_standardisation(vectors))
    layers = [
        rng.uniform(-(inputs**-0.5), inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
        for inputs, outputs in pairwise((speaker_dimension + vectors.shape[1], *HIDDEN_SIZES, 1))
    ]
    mlp = Mlp(np.append(centre[:speaker_dimension], centre), np.append(scale[:speaker_dimension], scale), layers)
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    losses = []
    enrolled, test_rows, is_target = sample_trials(examples, trial_count, rng)
    for step, rows in enumerate(np.array_split(np.arange(trial_count), -(-trial_count // _BATCH_SIZE)), 1):
        loss, gradients = mlp.compute_gradients(
            np.hstack((vectors[enrolled[rows], :speaker_dimension], vectors[test_rows[rows]])), is_target[rows]
        )
        losses.append(loss)
        learning_rate = _LEARNING_RATE / (1 + _LEARNING_RATE_DECAY * step) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for layer, gradient, (mean, mean_square) in zip(layers, gradients, moments, strict=True):
            gradient += _WEIGHT_DECAY * layer + 1e-15  # keeps unused weights clear of subnormal numbers, which are slow
            mean += 0.1 * (gradient - mean)
            mean_square += 0.001 * (gradient * gradient + 1e-20 - mean_square)
            layer -= learning_rate * mean / (np.sqrt(mean_square) + 1e-8)
    return mlp, [float(part.mean()) for part in np.array_split(np.array(losses), min(10, len(losses)))]
