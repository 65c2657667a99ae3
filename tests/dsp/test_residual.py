import numpy as np
import pytest
import scipy.fft
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from spoofkit import frontend
from spoofkit.dsp.filterbanks import convert_hz_to_mel
from spoofkit.dsp.residual import SIGNAL_TYPES, compute_hilbert_envelope, compute_source_signal

from support import synthesise_clip

RATE = 16000
LPC_ORDER = 18
SAMPLES = synthesise_clip(seconds=7)


def extract_signal(samples, signal_type, order=LPC_ORDER):
    return frontend("waveform", signal=signal_type, lpc_order=order)(samples)[:, 0]


@pytest.mark.parametrize(
    "excitation",
    [np.random.default_rng(0).standard_normal(RATE), np.where(np.arange(RATE) % 200 == 7, 1.0, 0.0)],
    ids=["noise", "impulse_train"],
)
def test_residual_of_all_pole_signal_matches_excitation(excitation):
    poles = 0.95 * np.exp(2j * np.pi * np.array([500, 1500, 2500, -500, -1500, -2500]) / RATE)
    samples = scipy.signal.lfilter([1e-3], np.poly(poles).real, excitation)
    assert np.corrcoef(samples, excitation)[0, 1] < 0.3
    assert np.corrcoef(extract_signal(samples, "residual", len(poles)), excitation)[0, 1] > 0.97


def test_envelope_and_phase_match_scipy_analytic_signal():
    residual = extract_signal(SAMPLES, "residual")
    envelope = extract_signal(SAMPLES, "envelope")
    phase = extract_signal(SAMPLES, "phase")
    assert np.corrcoef(envelope, np.abs(scipy.signal.hilbert(residual)))[0, 1] > 0.99
    np.testing.assert_allclose(phase * envelope, residual, atol=1e-6)


def test_hilbert_envelope_matches_scipy_in_passband():
    band_pass = scipy.signal.butter(8, (300, 7500), "band", fs=RATE, output="sos")
    samples = scipy.signal.sosfiltfilt(band_pass, extract_signal(SAMPLES, "residual"))
    actual = np.concatenate([envelope for _, envelope in compute_hilbert_envelope([samples.astype(np.float32)])])
    expected = np.abs(scipy.signal.hilbert(samples))
    interior = slice(999, -999)
    np.testing.assert_allclose(actual[interior], expected[interior], atol=5e-3 * samples.max())


@given(st.integers(1, len(SAMPLES)), st.integers(100, 90000), st.sampled_from(SIGNAL_TYPES))
def test_source_signal_is_independent_of_block_size(sample_count, block_size, signal_type):
    samples = SAMPLES[:sample_count]
    blocks = np.split(samples, range(block_size, sample_count, block_size))
    actual = np.concatenate(list(compute_source_signal(blocks, signal_type, RATE, LPC_ORDER)))
    assert np.array_equal(actual, extract_signal(samples, signal_type))
    assert len(actual) == sample_count


def test_unknown_signal_type_is_rejected():
    with pytest.raises(ValueError, match="not 'magnitude'"):
        compute_source_signal([SAMPLES], "magnitude", RATE, LPC_ORDER)


@pytest.mark.parametrize(("feature_type", "signal_type"), [("rpcc", "phase"), ("hecc", "envelope")])
def test_source_cepstra_match_mel_cepstra_of_source_signal(feature_type, signal_type):
    frames = np.lib.stride_tricks.sliding_window_view(extract_signal(SAMPLES, signal_type).astype(float), 320)[::160]
    edge_mels = np.linspace(0, convert_hz_to_mel(RATE / 2), 42)
    bin_mels = convert_hz_to_mel(np.linspace(0, RATE / 2, 257))
    filters = np.array([np.interp(bin_mels, edge_mels[index : index + 3], [0, 1, 0]) for index in range(40)])
    power_spectra = np.abs(np.fft.rfft(frames * np.hamming(320), 512)) ** 2
    expected = scipy.fft.dct(np.log(power_spectra @ filters.T), norm="ortho")
    actual = frontend(feature_type)(SAMPLES)
    assert actual.shape[1] == 60
    np.testing.assert_allclose(actual[:, :20], expected[:, :20], atol=5e-3)


def test_endpoint_detection_uses_speech_signal():
    rpcc_indices = frontend("rpcc", endpoints=True).extract_features([SAMPLES]).frames
    lfcc_indices = frontend("lfcc", endpoints=True).extract_features([SAMPLES]).frames
    assert np.array_equal(rpcc_indices, lfcc_indices)
    assert len(rpcc_indices) < 690
