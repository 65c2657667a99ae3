"""Pitch shifting, the band limit, and the excitation measures that detect shifts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spoofkit.dsp import excitation
from spoofkit.dsp.filter_presets import TELEPHONE_LOW_PASS, apply_frequency_response
from spoofkit.dsp.shifting import METHODS, PitchShifter

from support import synthesise_clip


def synthesise_tone(frequency, rate=16000, seconds=1.5):
    times = np.arange(int(seconds * rate)) / rate
    harmonics = (0.1 / number * np.sin(2 * np.pi * number * frequency * times) for number in range(1, 12))
    return sum(harmonics).astype(np.float32)


def shift_pitch(shifter, blocks, rate, semitones):
    return np.concatenate(list(shifter(blocks, sum(map(len, blocks)), rate, semitones)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("frequency", "rate"), [(70, 16000), (125, 8000), (220, 44100)])
def test_all_integer_shifts_move_pitch_and_preserve_length_and_level(method, frequency, rate):
    original = synthesise_tone(frequency, rate)
    fft_size = 1 << 19
    for semitones in (*range(-11, 0), *range(1, 12)):
        result = shift_pitch(PitchShifter(method), [original], rate, semitones)
        peak_frequency = np.abs(np.fft.rfft(result * np.hanning(len(result)), fft_size)).argmax() * rate / fft_size
        assert 1200 * np.log2(peak_frequency / frequency) == pytest.approx(100 * semitones, abs=10)
        assert len(result) == len(original)
        assert result.std() == pytest.approx(original.std(), rel=0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("semitones", [-11, 11])
def test_shift_preserves_temporal_centroid(method, semitones):
    original = np.pad(synthesise_tone(150, seconds=0.5), (200000, 9000))
    power = shift_pitch(PitchShifter(method), [original], 16000, semitones) ** 2
    assert np.average(np.arange(len(power)), weights=power) == pytest.approx(204000, abs=240)


@given(st.sampled_from(METHODS), st.floats(-11, 11), st.integers(1, 15000), st.integers(1, 9), st.integers(0, 99))
def test_shift_is_independent_of_block_boundaries(method, semitones, sample_count, block_count, seed):
    shifter = PitchShifter(method).randomise_settings(np.random.default_rng(seed))
    samples = synthesise_clip()[-sample_count:]
    expected = shift_pitch(shifter, [samples], 16000, semitones)
    assert len(expected) == len(samples)
    assert np.allclose(
        shift_pitch(shifter, np.array_split(samples, block_count), 16000, semitones), expected, atol=1e-3
    )


@pytest.mark.parametrize(("frequency", "gain"), [(500, 1), (3500, 1), (4050, 0), (7000, 0)])
def test_telephone_low_pass_gain(frequency, gain):
    sine = np.sin(2 * np.pi * frequency / 16000 * np.arange(9000)).astype(np.float32)
    result = np.concatenate(list(apply_frequency_response(np.array_split(sine, 30), 16000, TELEPHONE_LOW_PASS)))
    assert len(result) == len(sine)
    assert result[600:-600] == pytest.approx(gain * sine[600:-600], abs=1e-3)


@pytest.mark.parametrize("frequency", [70, 123, 310])
def test_pitch_estimate_of_harmonic_tone(frequency):
    spectrum = np.abs(np.fft.rfft(synthesise_tone(frequency)[:1024] * np.hanning(1024))) ** 2
    assert excitation.estimate_pitch(spectrum[None], 16000, 32, 700)[0] == pytest.approx([frequency], rel=0.01)


def test_exact_repetition_has_unit_correlation():
    frames = np.random.default_rng(0).normal(size=(2, 768))
    frames[0, 300:428] = 3 * frames[0, :128]
    repeated_correlation, noise_correlation = excitation.compute_max_repetition_correlations(frames, (128,), 24)[0]
    assert repeated_correlation == pytest.approx(1, abs=1e-3)
    assert noise_correlation < 0.4
