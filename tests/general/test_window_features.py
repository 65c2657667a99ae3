"""The speech windows of `general` and their features, against closed forms and transformers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spoofkit.dsp.speech_windows import FRAME_SIZE, RATE, find_speech_frames, iterate_speech_windows
from spoofkit.dsp.texture import compute_texture
from spoofkit.dsp.texture_kernels import DESCRIPTOR_COUNT
from spoofkit.dsp.voice_source import compute_source_statistics
from spoofkit.neural.detector.encoder import compute_log_mels
from spoofkit.neural.detector.whisper_graph import build_encoder_graph
from spoofkit.neural.onnx_session import create_session

from support import synthesise_clip

TIME_CURVATURE = 1


def create_noise(seconds, seed=0):
    return np.random.default_rng(seed).standard_normal(round(seconds * RATE), np.float32)


def test_pauses_and_edge_silence_are_dropped():
    second = np.zeros(RATE, np.float32)
    samples = np.concatenate((second, create_noise(1), second, second, create_noise(0.5), second))
    assert find_speech_frames([samples]).tolist() == [*range(50, 100), *range(200, 225)]


@settings(max_examples=20)
@given(frame_count=st.integers(20, 500), block_size=st.integers(500, 50000))
def test_windows_partition_the_speech_for_any_blocks(frame_count, block_size):
    samples = create_noise(frame_count * FRAME_SIZE / RATE)
    blocks = np.split(samples, range(block_size, len(samples), block_size))
    windows = list(iterate_speech_windows(blocks, find_speech_frames(blocks)))
    assert np.concatenate([window.frame_indices for window in windows]).tolist() == list(range(frame_count))
    for window, expected in zip(windows, iterate_speech_windows([samples], np.arange(frame_count)), strict=True):
        assert len(window.frame_indices) <= 113
        assert window.samples.std() == pytest.approx(1, abs=1e-4)
        np.testing.assert_array_equal(window.samples, expected.samples)


def test_features_ignore_polarity():
    samples = synthesise_clip(0, 1.5).astype(np.float32)
    samples /= samples.std()
    for compute_features in (compute_texture, compute_source_statistics):
        for inverted, original in zip(compute_features(-samples), compute_features(samples), strict=True):
            np.testing.assert_allclose(inverted, original, atol=1e-3)


def test_stationary_tone_has_linear_phase_in_time():
    tone = np.sin(2 * np.pi * 310 * np.arange(RATE) / RATE).astype(np.float32)
    # The last resolution has 5 low bands, of which the second holds the tone; the last class is that of loud peaks.
    tone_descriptors, noise_descriptors = (
        compute_texture(samples)[0].reshape(-1, 6, DESCRIPTOR_COUNT)[-4, -1] for samples in (tone, create_noise(1))
    )
    assert tone_descriptors[TIME_CURVATURE] > 0.95
    assert noise_descriptors[TIME_CURVATURE] < 0.9


def test_pulse_kurtosis_separates_pulses_from_noise():
    pulses = 1e-3 * create_noise(1)
    pulses[::160] += 1
    wide_band_row = 5
    pulse_kurtosis, noise_kurtosis = (
        np.exp(compute_source_statistics(samples)[0].reshape(-1, 3)[wide_band_row])
        for samples in (pulses, create_noise(1))
    )
    # E|z|^4 / (E|z|^2)^2 is 2 for a complex Gaussian, and 2 n / 3 for n harmonics in phase, of which there are 34.
    np.testing.assert_allclose(noise_kurtosis, 2, rtol=0.15)
    np.testing.assert_allclose(pulse_kurtosis, 2 * 34 / 3, rtol=0.25)


def test_encoder_matches_transformers():
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    samples = create_noise(1.5)
    extractor = transformers.WhisperFeatureExtractor()
    expected_mels = extractor(0.1 * samples, sampling_rate=RATE, padding=False).input_features[0]
    log_mels = compute_log_mels(samples)
    np.testing.assert_allclose(log_mels, np.transpose(expected_mels), atol=1e-4)

    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=128,
        encoder_layers=3,
        encoder_attention_heads=2,
        encoder_ffn_dim=96,
        max_source_positions=75,
        init_std=0.1,
    )
    encoder = WhisperEncoder(config).eval()
    with torch.no_grad():
        expected = torch.cat(encoder(torch.tensor(log_mels.T)[None], output_hidden_states=True).hidden_states[:3])
    weights = {name: tensor.numpy() for name, tensor in encoder.state_dict().items()}
    for is_quantised, max_relative_error in ((False, 1e-4), (True, 0.06)):
        session = create_session(build_encoder_graph(weights, 2, is_quantised))
        layers, _ = session.run(None, {"log_mels": log_mels[None]})
        assert np.linalg.norm(layers - expected.numpy()) < max_relative_error * np.linalg.norm(expected)


def test_telemetry_is_off_before_onnxruntime_is_imported():
    program = """
import os, sys
class Observer:
    def find_spec(self, name, path, target=None):
        if name == "onnxruntime":
            sys.exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 3)
sys.meta_path.insert(0, Observer())
from spoofkit.neural.onnx_session import create_session
create_session(b"")
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0
