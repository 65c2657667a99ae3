"""Impulse responses, echo, compression, clipping, loudness and denoising, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

from spoofkit import DataError
from spoofkit.dsp.loudness import measure_loudness
from spoofkit.io.datadir import Utterance
from spoofkit.transforms import TRANSFORMS, Audio

from support import write_audio

RATE = 16000
LONG_COUNT = 150_001  # more than one span of each effect


def apply_effect(name, samples, **options):
    audio = Audio(np.array_split(samples.astype(np.float32), 5), RATE)
    output = np.concatenate(list(TRANSFORMS.get_class(name)(**options)(audio, "a").blocks))
    assert output.shape == samples.shape
    assert output.dtype == np.float32
    return output


def generate_noise(count, seed=0):
    return 0.1 * np.random.default_rng(seed).standard_normal(count)


def generate_tone(seconds, rate=RATE):
    return np.sin(2 * np.pi * 997 / rate * np.arange(round(seconds * rate)))


def compute_level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


@pytest.mark.parametrize("sample_count", [100, LONG_COUNT])
@pytest.mark.parametrize(("response_length", "peak_index"), [(1, 0), (3000, 0), (3000, 123), (3000, 2999)])
def test_room_equals_aligned_convolution(sample_count, response_length, peak_index):
    response = generate_noise(response_length, seed=1)
    response[peak_index] = 0.9
    source = generate_noise(sample_count)
    responses = (Utterance("hall", str(write_audio("hall.wav", response, subtype="FLOAT").resolve())),)
    expected = fftconvolve(source, response)[peak_index:][:sample_count]
    expected *= np.linalg.norm(source) / np.linalg.norm(expected)
    np.testing.assert_allclose(apply_effect("room", source, responses=responses), expected, atol=1e-6)


def test_echo_adds_delayed_copy():
    source = generate_noise(LONG_COUNT)
    expected = source + 0.5 * np.pad(source, (800, 0))[:LONG_COUNT]
    np.testing.assert_allclose(apply_effect("echo", source, ms=50, gain=0.5), expected, atol=1e-7)


def test_compressor_divides_level_differences_above_threshold():
    source = np.concatenate([generate_tone(2.5) * 10 ** (level_db / 20) for level_db in (0, -12, -50, -60)])
    output = apply_effect("compress", source, ratio=4, threshold=-20)
    levels_db = [compute_level_db(part[1000:-1000]) for part in np.split(output, 4)]
    assert levels_db[0] - levels_db[1] == pytest.approx(3, abs=0.01)
    assert levels_db[2] - levels_db[3] == pytest.approx(10, abs=0.01)
    assert compute_level_db(output) == pytest.approx(compute_level_db(source), abs=0.001)


def test_clip_limit_is_relative_to_peak():
    source = np.linspace(-0.5, 0.2, 1000)
    np.testing.assert_allclose(apply_effect("clip", source, db=20), np.clip(source, -0.05, 0.05), atol=1e-7)


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 1), (48000, 1), (44100, 0.25), (16000, 0.05)])
def test_full_scale_tone_has_loudness_of_bs1770(rate, seconds):
    assert measure_loudness([generate_tone(seconds, rate).astype(np.float32)], rate) == pytest.approx(-3.01, abs=0.03)


def test_loudness_gates_quiet_passages():
    """The gates pass 77 whole windows of the tone, and three that it fills by 3/4, 1/2 and 1/4."""
    source = np.concatenate([0.5 * generate_tone(8), 0.01 * generate_tone(4), np.zeros(RATE)])
    output = apply_effect("loudness", source, lufs=-23)
    expected_peak_db = -23 + 3.01 - 10 * np.log10(78.5 / 80)
    assert 20 * np.log10(output.max()) == pytest.approx(expected_peak_db, abs=0.02)


def test_loudness_rejects_silence():
    with pytest.raises(DataError, match="below -70 LUFS"):
        apply_effect("loudness", np.zeros(RATE))


def test_denoiser_attenuates_noise_and_keeps_tone():
    tone = np.pad(0.5 * generate_tone(2), (2 * RATE, 0))
    noise = 0.1 * generate_noise(len(tone))
    leading_silence = np.zeros(RATE)
    output = apply_effect("denoise", np.concatenate([leading_silence, tone + noise]))[RATE:]
    assert -20 < compute_level_db(output[:RATE]) - compute_level_db(noise) < -10
    assert compute_level_db((output - tone)[-RATE:-1000]) < compute_level_db(noise) - 6


def test_denoiser_without_reduction_is_identity():
    source = generate_noise(LONG_COUNT)
    np.testing.assert_allclose(apply_effect("denoise", source, db=0), source, atol=1e-6)


@pytest.mark.parametrize("name", ["echo", "compress", "clip", "denoise"])
@pytest.mark.parametrize("sample_count", [1, 2000])
def test_digital_silence_is_unchanged(name, sample_count):
    assert not apply_effect(name, np.zeros(sample_count)).any()
