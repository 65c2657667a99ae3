import numpy as np
import pytest
import scipy.fft
import scipy.interpolate
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from spoofkit import DataError, frontend
from spoofkit.dsp.constant_q import compose_with_spline
from spoofkit.dsp.filterbanks import create_gammatone_filters
from spoofkit.features import FRONTENDS

from support import run_command, synthesise_clip

SAMPLES = synthesise_clip(seconds=9)
TIME = np.arange(16000) / 16000


def compute_power_spectra(samples, length):
    emphasised = scipy.signal.lfilter([1, -0.97], 1, samples.astype(float))
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, length)[::160]
    return np.abs(np.fft.rfft(frames * np.hamming(length), 512)) ** 2


def test_lfcc_follows_the_2019_baseline():
    edges = np.linspace(0, 8000, 22)
    hertz = np.linspace(0, 8000, 257)
    bank = np.array([np.interp(hertz, edges[index : index + 3], [0, 1, 0]) for index in range(20)])
    streams = [scipy.fft.dct(np.log10(compute_power_spectra(SAMPLES, 320) @ bank.T + 2.2204e-16), norm="ortho")]
    for _ in range(2):
        padded = np.pad(streams[-1], ((1, 1), (0, 0)), "edge")
        streams.append(padded[2:] - padded[:-2])
    np.testing.assert_allclose(frontend("lfcc")(SAMPLES), np.hstack(streams), atol=2e-3)


def test_envelope_is_the_real_cepstrum():
    expected = np.fft.irfft(np.log(compute_power_spectra(SAMPLES, 400)) / 2)[:, :39]
    np.testing.assert_allclose(frontend("envelope")(SAMPLES), expected, atol=2e-3)


def test_gammatone_responses_equal_those_of_scipys_filters():
    hertz = np.arange(0, 8000, 10.0)
    for centre in (300, 1000, 4000):
        _, response = scipy.signal.freqz(
            *scipy.signal.gammatone(centre, "fir", numtaps=4000, fs=16000), hertz, fs=16000
        )
        expected = np.abs(response) ** 2 / np.abs(response).max() ** 2
        np.testing.assert_allclose(create_gammatone_filters(hertz, 2, centre, 7000)[:, 0], expected, atol=0.01)


def test_gfcc_of_a_tone_peaks_in_its_band():
    cepstra = frontend("gfcc", num_ceps=40, delta_order=0)(np.sin(2 * np.pi * 1000 * TIME))
    rates = np.linspace(*(21.4 * np.log10(1 + 0.00437 * np.array([50, 7800]))), 40)
    nearest = np.abs((10 ** (rates / 21.4) - 1) / 0.00437 - 1000).argmin()
    assert scipy.fft.idct(cepstra[50], norm="ortho").argmax() == nearest
    assert frontend("gfcc")(SAMPLES).shape[1] == 39


@pytest.mark.parametrize("resonances", [(700, 1220, 2600, 3500), (300, 2300, 3000, 3900), (500, 1500, 2500, 3500)])
def test_formants_find_a_vowels_resonances(resonances):
    vowel = scipy.signal.lfilter([1], [1, -0.97], (np.arange(16000) % 160 == 0).astype(float))
    for hertz in resonances:
        pole = np.exp((2j * hertz - 100) * np.pi / 16000)
        vowel = scipy.signal.lfilter([1], np.poly([pole, pole.conjugate()]), vowel)
    actual = frontend("formants")(vowel / np.abs(vowel).max())[10:]
    np.testing.assert_allclose(np.median(actual[:, 0::3], axis=0), resonances, atol=80)
    assert (actual[:, 1::3] > 0).all()


@pytest.mark.parametrize("hertz", [62.5, 1000, 4000])
def test_constant_q_puts_a_unit_sine_in_its_bin(hertz):
    transform = frontend("cqcc").transform
    power = transform.compute_power(np.sin(2 * np.pi * hertz * np.arange(96000) / 16000), 0, 160, 600)[:, 300]
    assert transform.centre_frequencies[power.argmax()] == pytest.approx(hertz)
    assert power.max() == pytest.approx(1, abs=0.01)


def test_the_spline_equals_scipys():
    knots = np.geomspace(1, 50, 30)
    points = np.linspace(1, 50, 200)
    values = np.random.default_rng(0).normal(size=30)
    expected = scipy.interpolate.CubicSpline(knots, values)(points)
    np.testing.assert_allclose(values @ compose_with_spline(knots, points, np.eye(200)), expected, atol=1e-9)


@pytest.mark.parametrize("frontend_name", FRONTENDS.list_names(False))
def test_degenerate_signals_give_finite_features(frontend_name):
    pools = frontend(frontend_name).list_options()["pool"].choices
    one_frame = SAMPLES[: 512 if frontend_name in ("excitation", "phase") else 400]
    for signal in (0 * TIME, 0 * TIME + 0.5, np.sin(2 * np.pi * 1000 * TIME), np.sign(SAMPLES[:16000]), one_frame):
        for options in (
            {},
            {"norm_vars": True, "pool": "none"},
            *({"pool": pool, "norm_means": False} for pool in pools),
        ):
            assert np.isfinite(frontend(frontend_name, **options)(signal)).all()


@pytest.mark.parametrize(
    "frontend_name", sorted(set(FRONTENDS.list_names(False)) - {"ecapa-fbank", "room", "shift-frames", "waveform"})
)
def test_frontends_have_equal_frame_counts(frontend_name):
    framed = frontend(frontend_name, frame_length=25, frame_shift=10, endpoints=False, pool="none")
    assert len(framed(SAMPLES[:50000])) == 1 + (50000 - 400) // 160


@given(st.lists(st.integers(0, len(SAMPLES)), max_size=5), st.booleans())
def test_features_are_independent_of_block_sizes(cuts, snip_edges):
    mfcc = frontend("mfcc", snip_edges=snip_edges, delta_order=2)
    assert np.array_equal(mfcc.extract_features(np.split(SAMPLES, sorted(cuts))).data, mfcc(SAMPLES))


def test_floats_on_the_int16_scale_are_rejected():
    with pytest.raises(DataError, match="full scale is 1"):
        frontend("lfcc")(SAMPLES * 32768)


def test_deltas_of_a_parabola():
    from spoofkit.dsp.trajectories import append_deltas

    time = np.arange(40.0, dtype=np.float32)[:, None]
    actual = append_deltas(time**2, 2, 2)[4:-4]
    np.testing.assert_allclose(actual[:, 1:], np.c_[2 * time, 0 * time + 2][4:-4], atol=1e-4)


def test_vad_then_normalisation():
    noise = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    features = frontend("lfcc", vad=True, norm_vars=True).extract_features([0 * noise, noise, 0 * noise])
    assert features.frames.tolist() == list(range(49, 100))
    np.testing.assert_allclose([features.data.mean(axis=0) + 1, features.data.std(axis=0)], 1, atol=1e-4)
    with pytest.raises(DataError, match="no speech"):
        frontend("lfcc", vad=True)(0 * noise)


def test_dither_depends_on_the_seed_and_the_id():
    first, repeated, other = (frontend("mfcc", dither=1)(SAMPLES, key) for key in "aab")
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_vad_settings_without_vad_give_a_warning(clips):
    assert "without --vad" in run_command("extract-feats", "--vad-energy-threshold=5.5", "clips", "out.h5").stderr
    assert (
        "Warning" not in run_command("extract-feats", "--vad-energy-threshold=5.5", "--vad", "clips", "out.h5").stderr
    )
