"""Sampling the calibration recordings, and measuring each of them in a single decode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spoofkit.arrays import BoolArray, FloatArray
from spoofkit.dsp.profile import RecordingProfile, measure_profile
from spoofkit.dsp.signal_quality import SAMPLE_RATE, SignalQuality, measure_signal_quality
from spoofkit.dsp.speech_extent import find_speech_extent, slice_blocks
from spoofkit.io.audio import Recording
from spoofkit.models.base import Countermeasure, Model, Regressor
from spoofkit.models.loading import ModelReference
from spoofkit.neural.device import DeviceOptions
from spoofkit.seeding import create_rng
from spoofkit.verdicts.abstention import summarise_features
from spoofkit.verdicts.subsystem_scores import Excerpt, extract_subsystem_features, score_subsystems, score_window
from spoofkit.verdicts.timeline import WINDOW_SECONDS

_MAX_WINDOWS_PER_CLASS = 300


class CalibrationMeasurement(NamedTuple):
    """What calibration needs from one recording.

    Attributes
    ----------
    scores : ndarray, shape (subsystem_count,)
        The scores of its speech.
    summaries : list of ndarray
        The result of `summarise_features` for the input of each countermeasure.
    window_scores : ndarray, shape (subsystem_count,), optional
        The scores of one window; None if none was drawn or it has no speech.
    quality : SignalQuality
        The conditions of the speech that was scored.
    profile : RecordingProfile
        The audit's measures of the recording, including its silence.
    shift : tuple of float, optional
        The result of `Regressor.estimate_with_scale` for the shift model, if there is one.
    """

    scores: FloatArray
    summaries: list[FloatArray]
    window_scores: FloatArray | None
    quality: SignalQuality
    profile: RecordingProfile
    shift: tuple[float, float] | None


def sample_utterances(
    utterance_ids: Sequence[str], is_bonafide: BoolArray, max_per_class: int, seed: int
) -> dict[str, float | None]:
    """Draw up to `max_per_class` of each class, and return the window position of each drawn utterance.

    A position runs from 0 at the start of the speech to 1 at its end, and is None if no window is to be scored.
    """
    rng = create_rng(seed, "calibration")
    window_positions = {}
    for class_rows in (np.flatnonzero(is_bonafide), np.flatnonzero(~is_bonafide)):
        for index, row in enumerate(rng.permutation(class_rows)[:max_per_class]):
            window_positions[utterance_ids[row]] = rng.random() if index < _MAX_WINDOWS_PER_CLASS else None
    return window_positions


@dataclass(frozen=True)
class CalibrationTask:
    """The work of a worker: it scores recordings with the countermeasures `references` and `shift_reference`."""

    references: Sequence[ModelReference]
    trims_silence: bool
    device: DeviceOptions
    shift_reference: ModelReference | None = None

    def measure_recording(self, recording: Recording, window_position: float | None) -> CalibrationMeasurement:
        """Measure `recording`. See `sample_utterances` for `window_position`."""
        models = [reference.load_model_as(Countermeasure) for reference in self.references]
        profile = measure_profile(recording.open_with_upsampling(SAMPLE_RATE), SAMPLE_RATE, with_bandwidth=False)
        if self.trims_silence:
            speech = Excerpt.locate_speech(recording, find_speech_extent, models[0].input_spec)
        else:
            speech = Excerpt(recording, 0.0, profile.duration)
        shift_model = self.shift_reference.load_model_as(Regressor) if self.shift_reference else None
        all_models: list[Model] = [*models, *filter(None, [shift_model])]
        features = extract_subsystem_features(all_models, speech, recording.utterance.id, self.device)
        shift = shift_model.estimate_with_scale(features[shift_model.input_spec]) if shift_model else None
        scores = score_subsystems(models, features)
        quality = measure_signal_quality(replace(speech, read_samples=recording.open_with_upsampling)(SAMPLE_RATE))

        window_scores = None
        if window_position is not None:
            rate = recording.native_rate
            length = round(min(WINDOW_SECONDS, quality.seconds) * rate)
            offset = round(window_position * (quality.seconds * rate - length))
            samples = np.concatenate(list(slice_blocks(speech(rate), offset, offset + length)))
            window_scores = score_window(models, samples, rate, recording.utterance.id, self.device)
        profile = profile._replace(bandwidth=quality.bandwidth)
        summaries = [summarise_features(features[model.input_spec]) for model in models]
        return CalibrationMeasurement(scores, summaries, window_scores, quality, profile, shift)
