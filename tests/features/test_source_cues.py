import numpy as np
import pytest
import scipy.signal

from spoofkit import frontend

from support import synthesise_clip

NOISE = np.random.default_rng(0).normal(0, 0.01, 16000)
PULSES = 0.3 * (np.arange(16000) % 128 == 0) + NOISE / 100


def test_excitation_separates_pulses_from_noise():
    pulses, noise = (np.median(frontend("excitation")(samples), axis=0) for samples in (PULSES, NOISE))
    assert (pulses[:9] > noise[:9] + 0.5).all()
    assert (pulses[9:] > noise[9:] + 0.3).all()


def test_phase_detects_all_pass_dispersion():
    dispersed = np.fft.irfft(np.fft.rfft(PULSES) * np.exp(-1j * 190 * np.linspace(0, 1, 8001) ** 2))
    original_features, modified_features = (
        np.median(frontend("phase")(samples), axis=0) for samples in (PULSES, dispersed)
    )
    assert original_features[:8].min() > 0.9 > 0.3 > modified_features[:8].mean()


@pytest.mark.parametrize("frontend_name", ["excitation", "phase"])
def test_features_are_invariant_to_gain_and_polarity(frontend_name):
    np.testing.assert_allclose(
        frontend(frontend_name)(-synthesise_clip() / 4), frontend(frontend_name)(synthesise_clip()), atol=1e-3
    )


def test_joins_peak_at_a_splice_and_not_at_a_crossfade():
    lowpass_noise = scipy.signal.lfilter([1], [1, -0.95], NOISE)
    time = np.arange(16000) / 16000
    splice_features, crossfade = (
        frontend("joins")(lowpass_noise * mix + NOISE * (1 - mix))[:, 5] for mix in (time < 0.5, 1 - time)
    )
    assert splice_features.argmax() * 0.005 + 0.01 == pytest.approx(0.5, abs=0.011)
    assert splice_features.max() > 1.5 * crossfade.max()


def test_reverberation_raises_inter_frame_correlation():
    rng = np.random.default_rng(1)
    dry = rng.normal(0, 0.01, 64000)
    wet = scipy.signal.fftconvolve(dry, rng.normal(size=800) * np.exp(-np.arange(800) / 150))[:64000]
    correlations = [frontend("room")(samples).reshape(4, 3, 4)[:, 0] for samples in (dry, wet)]
    assert np.abs(correlations[0]).max() < 0.15
    assert correlations[1][:2].min() > 0.5
