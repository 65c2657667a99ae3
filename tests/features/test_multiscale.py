import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, stats

from spoofkit import frontend, open_archive
from spoofkit.dsp import chaos, lpc
from spoofkit.dsp.subbands import decompose_into_subbands

from support import are_matrices_equal, read_archive, run_command, run_expecting_error, synthesise_clip, write_audio


@given(st.integers(130, 900), st.integers(0, 4))
def test_the_subbands_sum_to_the_input(length, levels):
    samples = np.random.default_rng(length).normal(size=length)
    assert decompose_into_subbands(samples, levels).sum(axis=0) == pytest.approx(samples, abs=1e-9)


@pytest.mark.parametrize(("hertz", "band"), [(400, 0), (1450, 1), (2900, 2), (6000, 3)])
def test_a_tone_falls_in_its_band(hertz, band):
    assert decompose_into_subbands(np.sin(2 * np.pi * hertz / 16000 * np.arange(4000)), 3).var(axis=1).argmax() == band


@pytest.mark.parametrize("order", [1, 4, 18])
def test_prediction_solves_the_normal_equations(order):
    frames = synthesise_clip(1)[4000:4960].reshape(3, 320) * np.hamming(320)
    for frame, actual in zip(frames, lpc.compute_lpc_coefficients(frames, order), strict=True):
        lags = np.correlate(frame, frame, "full")[319:]
        assert actual == pytest.approx(linalg.solve_toeplitz(lags[:order], lags[1 : order + 1]), abs=1e-3)


def test_columns_equal_those_of_the_whole_recordings_bands():
    samples = synthesise_clip(2, 4.5)  # longer than one span
    bands = pywt.wavedec(signal.lfilter([1, -0.97], 1, samples), "db4", "zero", 3)
    second = pywt.waverec([band * (index == 1) for index, band in enumerate(bands)], "db4", "zero")
    frames = np.lib.stride_tricks.sliding_window_view(second, 320)[::160][375:395].astype(np.float32)
    actual = frontend("chaotic", endpoints=False)(samples)
    assert actual.shape == (1 + (len(samples) - 320) // 160, 84)
    assert actual[375:395, 28:32] == pytest.approx(lpc.compute_lpc_coefficients(frames * np.hamming(320), 4), abs=1e-3)
    assert actual[375:395, 69:74] == pytest.approx(chaos.compute_chaos_measures(frames), abs=1e-3)
    assert len(set(actual[:, 64])) > 3  # the delay follows the frame
    assert np.array_equal(actual, np.hstack([frontend(n, endpoints=False)(samples) for n in ("acoustic", "nonlinear")]))


def test_endpoints_keep_vowel_and_fricative_and_drop_low_energy_tone():
    rng = np.random.default_rng(0)
    time = np.arange(32000) / 16000
    samples = signal.lfilter([3e-4], [1, -0.9], rng.normal(size=32000))
    samples += 0.3 * np.sin(2 * np.pi * 200 * time) * ((time > 0.5) & (time < 1))
    samples += 6e-4 * np.diff(rng.normal(size=32001)) * ((time > 1) & (time < 1.15))
    samples += 4e-3 * np.sin(2 * np.pi * 200 * time) * ((time > 1.6) & (time < 1.8))
    frame_indices = frontend("acoustic").extract_features([samples.astype(np.float32)]).frames
    assert (frame_indices[0], frame_indices[-1], len(frame_indices)) == pytest.approx((49, 114, 66), abs=3)


def test_without_endpoints_all_frames_stay_and_the_case_is_counted(clips):
    write_audio("clips/hiss.wav", np.random.default_rng(0).normal(0, 0.1, 16000))
    assert "no endpoints in 1 utterance" in run_command("extract-feats", "--type", "acoustic", "clips", "out.h5").stderr
    with open_archive("out.h5") as archive:
        assert archive.frames("hiss").tolist() == list(range(99))


def test_pooling_gives_table_2(clips):
    run_command("extract-feats", "--type", "chaotic", "clips", "frames.h5")
    run_command("extract-feats", "--type", "chaotic", "--pool", "chaotic-stats", "clips", "pooled.h5")
    frames = read_archive("frames.h5")["a"].astype(float)
    pooled = read_archive("pooled.h5")["a"].reshape(84, 5)
    acoustic = frames[:, 63]
    nonlinear = frames[:, 64]
    expected = (
        stats.skew(acoustic),
        stats.kurtosis(acoustic, fisher=False),
        acoustic.mean(),
        acoustic.var(),
        np.median(acoustic),
    )
    assert pooled[63] == pytest.approx(expected, rel=1e-5)
    assert pooled[64] == pytest.approx(
        (nonlinear.max(), nonlinear.min(), nonlinear.mean(), np.median(nonlinear), nonlinear.var())
    )
    run_command("copy-feats", "--pool", "chaotic-stats", "frames.h5", "later.h5")
    assert are_matrices_equal(read_archive("later.h5"), read_archive("pooled.h5"))
    assert run_command("info", "later.h5").stdout == run_command("info", "pooled.h5").stdout
    assert "needs frames" in run_expecting_error("copy-feats", "--pool", "mean-std", "later.h5", "again.h5")


def test_norm_level_removes_gain():
    levelled = frontend("lfcc", norm_level=True, knee_freq=2000)
    samples = synthesise_clip() + np.random.default_rng(0).normal(0, 1e-3, 16000)
    assert levelled(samples * 7) == pytest.approx(levelled(samples), abs=2e-3)
