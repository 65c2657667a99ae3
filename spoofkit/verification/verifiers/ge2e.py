"""The scorer of the built-in `voice`: GE2E embeddings of several views of the spectrum. Nothing is fitted."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, Self, override

import numpy as np

from spoofkit.arrays import FeatureMatrix, FloatArray, IndexArray
from spoofkit.dsp.bandwidth import measure_bandwidth
from spoofkit.errors import DataError
from spoofkit.extraction.feature_extractor import SampleReader
from spoofkit.extraction.feature_spec import FeatureSpec
from spoofkit.neural.device import DeviceOptions
from spoofkit.neural.ge2e import HIDDEN_SIZE, WINDOW_FRAMES, load_ge2e_encoder
from spoofkit.numerics.plda import normalise_length
from spoofkit.threads import map_in_threads
from spoofkit.verification.conditions import MIN_WIDEBAND_HZ
from spoofkit.verification.speaker_windows import MEL_FILTERS, compute_mel_powers, compute_window_rows
from spoofkit.verification.speech_frames import BIN_FREQUENCIES, SAMPLE_RATE, iterate_speech_segments
from spoofkit.verification.verifier import Verifier, VerifierSettings


class View(NamedTuple):
    """A linear change of the power spectrum before the encoder. The errors of different views partly cancel.

    Attributes
    ----------
    min_hz, max_hz : float
        The pass band.
    frequency_scale : float
        The factor by which the frequency axis is then scaled.
    emphasis_hz : float
        The corner frequency of a rise of 6 dB per octave.
    """

    min_hz: float = 0
    max_hz: float = np.inf
    frequency_scale: float = 1
    emphasis_hz: float = np.inf


VIEWS: Sequence[View] = (
    View(max_hz=3600, frequency_scale=0.92),
    View(min_hz=280, max_hz=3600),
    View(frequency_scale=0.92),
    View(emphasis_hz=1500),
)
NARROWBAND_VIEWS = slice(0, 2)
WIDEBAND_VIEWS = slice(1, 4)

_ALL_VIEWS = slice(0, len(VIEWS))
_MIN_COSINE_DISTANCE = 1e-3


def embed_views(spectra: FeatureMatrix, views: Sequence[View]) -> FloatArray:
    """Return the mean embedding of the windows of `spectra` in each of `views`, shape (view_count, HIDDEN_SIZE)."""
    rows = compute_window_rows(len(spectra), max_hop=WINDOW_FRAMES)
    windows = np.concatenate([compute_mel_powers(spectra, _create_view_filters(view))[rows] for view in views])
    embeddings = load_ge2e_encoder().compute_embeddings(windows)
    return np.asarray(embeddings.reshape(len(views), len(rows), HIDDEN_SIZE).mean(axis=1))


class Ge2eVerifier(Verifier):
    """The score is `-ln(1 - c)`, for the mean cosine `c` over `WIDEBAND_VIEWS` or, if either side is narrowband, over
    `NARROWBAND_VIEWS`, so that both sides are compared in the band that they share.

    Features, statistics and speaker models have shape (view_count, HIDDEN_SIZE + 1): per view, the sum of embeddings,
    weighted by frames, and then the number of narrowband frames.
    """

    name = "ge2e"
    needs_audio = True

    @classmethod
    @override
    def from_stored(cls, settings: VerifierSettings, arrays: Mapping[str, FloatArray]) -> Self:
        load_ge2e_encoder()  # Missing weights are reported once, and not as an error of each recording.
        return cls()

    @override
    def extract_features(
        self, spec: FeatureSpec, read_samples: SampleReader, utterance_id: str, device: DeviceOptions
    ) -> FeatureMatrix:
        is_narrowband = measure_bandwidth(read_samples(SAMPLE_RATE), SAMPLE_RATE) < MIN_WIDEBAND_HZ
        views = NARROWBAND_VIEWS if is_narrowband else _ALL_VIEWS
        features = np.zeros((len(VIEWS), HIDDEN_SIZE + 1), np.float32)
        segments = (segment.spectra for segment in iterate_speech_segments(read_samples))
        for frame_count, embeddings in map_in_threads(
            lambda spectra: (len(spectra), embed_views(spectra, VIEWS[views])), segments
        ):
            features[views, :-1] += frame_count * embeddings
            features[:, -1] += frame_count * is_narrowband
        if not features.any():
            raise DataError("holds no sound in the speech band, which says nothing of a speaker; leave it out")
        return features

    @override
    def get_input_dimension(self, speaker_models: FloatArray) -> int:
        return HIDDEN_SIZE + 1

    @override
    def accumulate_statistics(self, features: FeatureMatrix) -> FloatArray:
        return features.astype(np.float64)

    @override
    def estimate_speaker_model(self, statistics: FloatArray) -> FloatArray:
        return np.column_stack((normalise_length(statistics[:, :-1]), statistics[:, -1]))

    @override
    def score_speakers(
        self, features: FeatureMatrix, speaker_models: FloatArray, speaker_indices: IndexArray
    ) -> FloatArray:
        models = speaker_models[speaker_indices]
        cosines = np.vecdot(models[..., :-1], normalise_length(features[:, :-1].astype(np.float64)))
        is_narrowband = (models[:, 0, -1] > 0) | (features[0, -1] > 0)
        means = np.where(is_narrowband, cosines[:, NARROWBAND_VIEWS].mean(1), cosines[:, WIDEBAND_VIEWS].mean(1))
        return np.asarray(-np.log(np.maximum(1 - means, _MIN_COSINE_DISTANCE)))


@cache
def _create_view_filters(view: View) -> FloatArray:
    """Return the matrix that applies `view` and then the mel filters, in the shape of `MEL_FILTERS`."""
    is_passed = (view.min_hz <= BIN_FREQUENCIES) & (view.max_hz >= BIN_FREQUENCIES)
    gains = is_passed * (1 + (BIN_FREQUENCIES / view.emphasis_hz) ** 2)
    bins = np.arange(len(BIN_FREQUENCIES))
    interpolation_weights = np.maximum(0, 1 - np.abs(bins[:, None] - bins / view.frequency_scale))
    return np.asarray(gains[:, None] * interpolation_weights @ MEL_FILTERS, np.float32)
