"""Builders of encoded audio and video files for tests."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from support import synthesise_clip

SPEECH = synthesise_clip(seconds=2)
OTHER_SPEECH = synthesise_clip(seed=1, seconds=2)
_FRAME_LENGTH = 320
_VIDEO_FRAME_RATE = 25


def encode_file(path, codec, *tracks, rate=16000, video_codec=None, gap_samples=0, **container_arguments):
    """Encode each mono array of `tracks` as an audio track. Timestamps skip `gap_samples` after the first second."""
    with av.open(path, "w", **container_arguments) as container:
        streams = [container.add_stream(codec, rate=rate, layout="mono") for _ in tracks]
        if codec == "wmav2":  # This encoder has no default bit rate.
            streams[0].codec_context.bit_rate = 32000
        if video_codec:
            video_stream = container.add_stream(video_codec, rate=_VIDEO_FRAME_RATE, width=16, height=16)
            for index in range(len(tracks[0]) * _VIDEO_FRAME_RATE // rate):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                picture.pts = index
                container.mux(video_stream.encode(picture))
            container.mux(video_stream.encode(None))
        for stream, samples in zip(streams, tracks, strict=True):
            for start in range(0, len(samples), _FRAME_LENGTH):
                frame = av.AudioFrame.from_ndarray(samples[None, start : start + _FRAME_LENGTH], "flt", "mono")
                frame.sample_rate = rate
                frame.time_base = Fraction(1, rate)
                frame.pts = start + gap_samples if start >= rate else start
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return Path(path)


def encode_headerless_mp3(path, samples, rate=16000):
    """Encode an MP3 file with neither a Xing header nor an ID3 tag."""
    return encode_file(path, "mp3", samples, rate=rate, options={"write_xing": "0", "id3v2_version": "0"})


def join_files(paths, separator=b""):
    """Concatenate the bytes of `paths`, each followed by `separator`, and return the new file's path."""
    joined_path = Path("joined")
    joined_path.write_bytes(b"".join(Path(path).read_bytes() + separator for path in paths))
    return joined_path


def truncate_file(path):
    """Keep the first two thirds of the file."""
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) * 2 // 3])
    return Path(path)


def compute_peak_correlation(actual, expected=SPEECH):
    """Return the largest normalised cross-correlation over all lags, which ignores codec delay."""
    fft_size = 1 << 17
    products = np.fft.irfft(np.fft.rfft(actual, fft_size) * np.fft.rfft(expected, fft_size).conj())
    return products.max() / np.linalg.norm(actual) / np.linalg.norm(expected)
