"""Real codecs: length, alignment, bit rates, and the G.711 tables."""

import itertools

import numpy as np
import pytest
import soxr

from spoofkit.transforms import TRANSFORMS, Audio

from support import synthesise_clip

CODECS = [
    ("opus", {"kbps": 64}),
    ("aac", {}),
    ("mp3", {"kbps": 24}),
    ("gsm", {}),
    ("g711", {}),
    ("g711", {"law": "a"}),
    ("g722", {}),
]


def transcode_samples(name, options, samples, rate, block_count=1):
    audio = Audio(np.array_split(samples.astype(np.float32), block_count), rate)
    result = TRANSFORMS.get_class(name)(**options)(audio, "a")
    assert result.rate == rate
    return np.concatenate(list(result.blocks))


def compute_lag(output, source):
    size = 2 * len(source)
    correlation = np.fft.irfft(np.fft.rfft(output, size) * np.fft.rfft(source, size).conj())
    return (correlation.argmax() + len(source)) % size - len(source)


@pytest.fixture(scope="module")
def speech():
    return synthesise_clip(seconds=0.5)


@pytest.mark.parametrize("rate", [8000, 16000, 19980, 48000])
@pytest.mark.parametrize(("name", "options"), CODECS)
def test_codec_preserves_length_and_alignment(speech, name, options, rate):
    source = soxr.resample(speech, 16000, rate)[:-7]
    output = transcode_samples(name, options, source, rate)
    assert len(output) == len(source)
    assert compute_lag(output, source) == 0
    assert np.corrcoef(source, output)[0, 1] > 0.85
    assert np.abs(output - source).max() > 1e-4


@pytest.mark.parametrize(("name", "options"), CODECS)
def test_codec_handles_one_sample_and_ignores_block_boundaries(speech, name, options):
    assert len(transcode_samples(name, options, speech[:1], 44100)) == 1
    expected = transcode_samples(name, options, speech, 16000)
    assert np.array_equal(transcode_samples(name, options, speech, 16000, block_count=7), expected)


@pytest.mark.parametrize("name", ["opus", "aac", "mp3"])
def test_coding_error_falls_with_bit_rate(speech, name):
    """The error is that of the magnitude spectrum, because Opus does not preserve the phase of speech."""
    outputs = [transcode_samples(name, {"kbps": kbps}, speech, 16000) for kbps in (8, 24, 64)]
    errors = np.linalg.norm(np.abs(np.fft.rfft(outputs)) - np.abs(np.fft.rfft(speech)), axis=1)
    assert errors[0] > errors[1] > errors[2]


def test_mp3_lowers_sample_rate_to_honour_bit_rate():
    """MPEG-1 has no bit rate below 32 kbit/s, to which LAME would raise the request."""
    assert max(TRANSFORMS.get_class("mp3")(kbps=16).list_rates()) == 24000


@pytest.mark.parametrize("law", ["mu", "a"])
def test_g711_outputs_exactly_the_standard_levels(law):
    segments, steps = np.mgrid[:8, :16]
    if law == "mu":
        magnitudes = 4 * (((2 * steps + 33) << segments) - 33)
    else:
        magnitudes = np.where(segments == 0, 8 * (2 * steps + 1), 4 * ((2 * steps + 33) << segments))
    levels = np.union1d(magnitudes, -magnitudes) / 32768
    ramp = np.arange(-32768, 32768) / 32768
    assert np.array_equal(np.unique(transcode_samples("g711", {"law": law}, ramp, 8000)), levels)
    assert np.array_equal(transcode_samples("g711", {"law": law}, levels, 8000), levels)


@pytest.mark.parametrize("name", ["g711", "g722", "gsm"])
def test_audio_above_full_scale_is_not_clipped(name):
    tone = 3 * np.sin(np.arange(4000) / 7)
    assert transcode_samples(name, {}, tone, 16000).std() == pytest.approx(tone.std(), rel=0.1)


@pytest.mark.parametrize("name", ["aac", "g722"])
def test_codec_yields_output_before_input_ends(name):
    blocks = itertools.repeat(np.zeros(1 << 14, np.float32), 100)
    next(iter(TRANSFORMS.get_class(name)().transcode_blocks(blocks, 16000)))
    assert len(list(blocks)) > 80
