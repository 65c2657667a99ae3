"""Additive noise: the SNR in the written file, noise recordings, and clipping."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from spoofkit import read_audio
from spoofkit.io.datadir import read_audio_set

from support import (
    read_numbers,
    read_pairs,
    run_command,
    run_expecting_error,
    synthesise_clip,
    write_audio,
    write_lines,
)


def measure_noise(clean_path, utterance_id="a", rate=16000):
    """Return the noise in the directory `noisy` and its SNR, as a front-end at `rate` reads them.

    The SNR must equal the one in utt2snr.
    """
    data = read_audio_set("noisy")
    mix_path = next(utterance.source for utterance in data.utterances if utterance.id == utterance_id)
    speech = read_audio(clean_path, rate).astype(float)
    noise = read_audio(mix_path, rate).astype(float) / float(data.columns["gain"][utterance_id]) - speech
    snr = 10 * np.log10((speech @ speech) / (noise @ noise))
    assert float(data.columns["snr"][utterance_id]) == pytest.approx(snr, abs=0.002)
    return noise, snr


def measure_snr(clean_path, utterance_id="a", rate=16000):
    _, snr = measure_noise(clean_path, utterance_id, rate)
    return snr


def write_speech_at_rate(rate, repeat_count=1):
    return write_audio("a.wav", np.tile(resample_poly(synthesise_clip(), rate, 16000), repeat_count), rate)


@pytest.mark.parametrize("snr", [-20, 0, 20, 70])
@pytest.mark.parametrize("noise_options", [["white"], ["babble", "--babble-from=clips"], ["clips"]])
def test_written_snr_equals_requested_snr(clips, noise_options, snr):
    run_command("add-noise", "--noise", *noise_options, "--snr", snr, clips["a"], "noisy")
    assert measure_snr(clips["a"]) == pytest.approx(snr, abs=0.05)


@pytest.mark.parametrize("rate", [22050, 44100, 48000, 96000])
@pytest.mark.parametrize("noise", ["white", "hiss.wav"])
@pytest.mark.parametrize("snr", [-25, 10, 60])
def test_snr_holds_in_feature_band_by_default(rate, noise, snr):
    write_audio("hiss.wav", 0.05 * np.diff(np.random.default_rng(0).normal(size=60000)), 48000)
    run_command("add-noise", "--noise", noise, "--snr", snr, write_speech_at_rate(rate), "noisy")
    assert soundfile.info("noisy/wav/a.wav").samplerate == rate
    assert measure_snr("a.wav") == pytest.approx(snr, abs=0.05)


@pytest.mark.parametrize(("rate", "feature_rate"), [(16000, 8000), (44100, 8000), (48000, 48000)])
def test_sample_frequency_selects_snr_band(rate, feature_rate):
    options = ("--noise=white", "--snr=5", f"--sample-frequency={feature_rate}")
    run_command("add-noise", *options, write_speech_at_rate(rate), "noisy")
    assert measure_snr("a.wav", rate=feature_rate) == pytest.approx(5, abs=0.05)


def test_signal_energy_above_feature_band_is_excluded():
    times = np.arange(48000) / 48000
    write_audio("a.wav", 0.01 * np.sin(2 * np.pi * 500 * times) + 0.5 * np.sin(2 * np.pi * 15000 * times), 48000)
    run_command("add-noise", "--noise=white", "--snr=0", "a.wav", "noisy")
    noise, _ = measure_noise("a.wav")
    assert np.mean(noise**2) == pytest.approx(0.01**2 / 2, rel=0.02)


@pytest.mark.parametrize(("options", "feature_rate"), [((), 16000), (("--sample-frequency=8000",), 8000)])
def test_augment_snr_holds_in_feature_band(options, feature_rate):
    write_speech_at_rate(48000)
    run_command("augment", "--speeds=1,0.9", "--noise=white", "--snrs=10", *options, "a.wav", "noisy")
    assert measure_snr("a.wav", "a-white-10", feature_rate) == pytest.approx(10, abs=0.05)
    speech = read_audio("noisy/wav/a-speed0.9.wav", feature_rate)
    noise = read_audio("noisy/wav/a-speed0.9-white-10.wav", feature_rate) - speech
    assert 10 * np.log10((speech @ speech) / (noise @ noise)) == pytest.approx(10, abs=0.05)
    assert read_pairs("noisy/utt2snr")["a"] == "-"


def test_noise_outside_feature_band_is_rejected():
    whistle = np.sin(2 * np.pi * 15000 * np.arange(48000) / 48000) * np.hanning(48000) / 2
    write_audio("whistle.wav", whistle, 48000)
    message = run_expecting_error("add-noise", "--noise=whistle.wav", "--snr=0", write_speech_at_rate(48000), "noisy")
    assert "silent below 8000 Hz" in message


def test_short_noise_at_another_rate_is_looped_and_resampled(clips):
    write_audio("hum.wav", 0.5 * np.sin(2 * np.pi * 1000 * np.arange(1998) / 19980), 19980)
    run_command("add-noise", "--noise=hum.wav", "--snr=5", "clips", "noisy")
    noise, snr = measure_noise(clips["a"])
    assert snr == pytest.approx(5, abs=0.05)
    assert np.abs(np.fft.rfft(noise)).argmax() == 1000
    assert noise[-4000:].std() == pytest.approx(noise[:4000].std(), rel=0.05)


def test_silent_noise_excerpts_are_redrawn(clips):
    write_audio("burst.wav", np.r_[np.zeros(2_000_000), np.random.default_rng(0).normal(0, 0.1, 800)])
    run_command("add-noise", "--noise=burst.wav", "--snr=10", "clips", "noisy")
    snrs = [measure_snr(path, utterance_id) for utterance_id, path in clips.items()]
    assert snrs == pytest.approx([10] * 3, abs=0.05)


def test_silent_noise_is_rejected_despite_skip_bad(clips):
    write_audio("silent.wav", np.zeros(16000))
    message = run_expecting_error("add-noise", "--skip-bad", "--noise=silent.wav", "--snr=0", "clips", "noisy")
    assert "noise is silent" in message


def test_silent_speech_is_rejected():
    write_audio("silent.wav", np.zeros(16000))
    assert "digital silence" in run_expecting_error("add-noise", "--noise=white", "--snr=0", "silent.wav", "noisy")


def test_clipping_mix_is_scaled_down():
    write_audio("a.wav", 0.99 * synthesise_clip() / np.abs(synthesise_clip()).max())
    run_command("add-noise", "--noise=white", "--snr=-5", "a.wav", "noisy")
    assert read_numbers("noisy/utt2gain")["a"] < 1
    assert measure_snr("a.wav") == pytest.approx(-5, abs=0.05)


@pytest.mark.parametrize(("rate", "seconds"), [(16000, 230), (22050, 270)])
def test_snr_holds_across_blocks_of_long_recording(rate, seconds):
    run_command("add-noise", "--noise=white", "--snr=10", write_speech_at_rate(rate, seconds), "noisy")
    assert measure_snr("a.wav") == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize(("final_peak", "is_scaled"), [(0.5, False), (0.999, True)])
def test_snr_holds_when_only_last_block_clips(final_peak, is_scaled):
    speech = synthesise_clip() / np.abs(synthesise_clip()).max()
    write_audio("a.wav", np.r_[np.tile(0.3 * speech, 280), np.tile(final_peak * speech, 5)])
    run_command("add-noise", "--noise=white", "--snr=10", "a.wav", "noisy")
    assert measure_snr("a.wav") == pytest.approx(10, abs=0.02)
    assert (read_numbers("noisy/utt2gain")["a"] < 1) == is_scaled


def test_noise_depends_only_on_seed_and_id(clips):
    contents = []
    for audio_path, seed in (("clips", 0), (clips["b"], 0), (clips["b"], 1)):
        run_command("add-noise", "--noise=white", "--snr=10", "--seed", seed, audio_path, "noisy")
        contents.append(Path("noisy/wav/b.wav").read_bytes())
    assert contents[0] == contents[1] != contents[2]


def test_unsafe_ids_are_preserved_and_files_stay_in_output_directory(clips):
    utterance_ids = ["../../up", "/root", "é ü", "x" * 300, "_up"]
    write_lines("data/wav.scp", [(utterance_id, clips["a"]) for utterance_id in utterance_ids], "\t")
    write_lines("data/utt2label", [(utterance_id, "real") for utterance_id in utterance_ids], "\t")
    run_command("add-noise", "--noise=white", "--snr=10", "data", "x/y/noisy")
    data = read_audio_set("x/y/noisy")
    assert data.columns["label"] == dict.fromkeys(utterance_ids, "real")
    assert {Path(utterance.source).resolve() for utterance in data.utterances} == set(
        Path.cwd().glob("x/y/noisy/wav/*")
    )
    assert len(list(Path().rglob("*.wav"))) == len(clips) + len(utterance_ids)


def test_seeded_noise_after_a_filter_equals_that_of_version_0_4():
    """White noise is seeded by the offset of each block, so a change of the filter's blocks would change it."""
    write_audio("clip.wav", synthesise_clip(0, 10))
    run_command("apply-channel", "--through=4khz+noise:snr=5", "clip.wav", "out")
    samples = soundfile.read("out/wav/clip.wav", dtype="int16")[0]
    np.testing.assert_allclose(samples[30000::32000], [-1688, -353, 242, 1691, 224], atol=1)
