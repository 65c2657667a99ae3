"""The shift-frames front-end and its repetition kernel."""

import tracemalloc

import numpy as np
import pytest

from spoofkit import frontend
from spoofkit.dsp.repetition_kernels import BLOCK_SIZE, MAX_LAG, measure_repetitions
from spoofkit.errors import DataError
from spoofkit.features import shift_frames
from spoofkit.models.shift_network_layers import PITCH_STRENGTH_COLUMN

RATE = 16000


def test_repetition_kernel_matches_direct_correlation():
    rng = np.random.default_rng(0)
    real, imaginary = rng.standard_normal((2, MAX_LAG + 12 * BLOCK_SIZE), np.float32)
    signal = real + 1j * imaginary
    excerpt_length = 4 * BLOCK_SIZE
    excerpt = signal[-excerpt_length:]
    similarities = {}
    for lag in range(8, MAX_LAG + 1):
        earlier = signal[-excerpt_length - lag : -lag]
        similarities[lag] = abs(np.vdot(earlier, excerpt) / np.linalg.norm(earlier) / np.linalg.norm(excerpt)) ** 2
    best_lag = max(similarities, key=similarities.get)
    measures = measure_repetitions(real, imaginary)[-1]
    assert measures[[1, 3]] == pytest.approx([similarities[best_lag], best_lag / MAX_LAG], rel=1e-3)


def test_harmonic_phases_match_closed_form():
    phases = np.random.default_rng(0).uniform(-np.pi, np.pi, 7)
    time = np.arange(RATE)[:, None] / RATE
    samples = 0.1 * np.cos(2 * np.pi * 143 * np.arange(1, 8) * time + phases).sum(axis=1)
    row = frontend("shift-frames")(samples)[30]
    expected = np.diff(phases) - phases[0]
    assert 2 ** row[PITCH_STRENGTH_COLUMN - 1] == pytest.approx(143, rel=0.01)
    np.testing.assert_allclose(row[PITCH_STRENGTH_COLUMN + 1 :], np.r_[np.cos(expected), np.sin(expected)], atol=0.1)


def test_features_are_independent_of_gain_and_block_sizes():
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 5 * RATE).astype(np.float32)
    extractor = frontend("shift-frames")
    actual = extractor.extract_features(np.split(samples / 64, [1, 30000, 65537])).data
    np.testing.assert_allclose(actual, extractor(samples), atol=0.01)


def test_long_recording_keeps_its_loud_segments_in_flat_memory(monkeypatch):
    monkeypatch.setattr(shift_frames, "MAX_SEGMENT_COUNT", 4)
    levels = np.full(800, 0.001)
    levels[[100, 300, 700]] = 0.1, 0.2, 0.3
    tracemalloc.start()
    segments = frontend("shift-frames").transform_signal(np.full(1 << 16, level, np.float32) for level in levels)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [segment.mean() for segment in segments] == pytest.approx([0.1, 0.2, 0.3, 0.001])
    assert peak_bytes < 4e6  # the recording has 210 MB


@pytest.mark.parametrize("options", [{"vad": True}, {"frame_shift": 10}, {"sample_frequency": 8000}])
def test_unsupported_options_are_rejected(options):
    with pytest.raises(DataError, match="shift-frames needs"):
        frontend("shift-frames", **options)
