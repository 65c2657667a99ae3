"""Where added noise comes from: white noise, babble mixed from speech, or recordings."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple, cast

import numpy as np

from spoofkit.arrays import Samples
from spoofkit.caches import cache_per_command
from spoofkit.dsp.noise import compute_energy, mix_babble, read_looped_samples, sample_nonsilent_offset
from spoofkit.errors import DataError, prefix_errors
from spoofkit.io.atomic import StrPath
from spoofkit.io.audio import AudioOptions, AudioStream
from spoofkit.io.datadir import Utterance, read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng
from spoofkit.transforms.base import OptionValue

WHITE = "white"
BABBLE = "babble"
RECORDED = "recorded"

_MAX_RECORDING_SECONDS = 20 * 60
_BABBLE_TALKER_COUNT = 16
_BABBLE_SECONDS = 60
_MAX_BABBLE_UTTERANCES = 1024
_SILENT_NOISE_MESSAGE = "the noise is silent; choose another recording"


class NoiseSignal(NamedTuple):
    """The noise for one utterance.

    Attributes
    ----------
    name : str
        The entry of `utt2noise`: "white", "babble" or the id of a recording.
    read_samples : callable
        Takes an offset and a count, and returns that many samples. Equal arguments give equal samples.
    """

    name: str
    read_samples: Callable[[int, int], Samples]


@dataclass(frozen=True)
class NoiseSource:
    """A kind of noise, with the recordings that it needs.

    Attributes
    ----------
    kind : str
        `WHITE`, `BABBLE` or `RECORDED`.
    recordings : tuple of Utterance
        The speech that babble is mixed from, or the noise recordings from which one is drawn per utterance.
    allow_pipes : bool
        Run the commands among `recordings`.
    """

    kind: str = WHITE
    recordings: tuple[Utterance, ...] = ()
    allow_pipes: bool = False

    def __post_init__(self) -> None:
        if self.kind not in (WHITE, BABBLE, RECORDED):
            raise DataError(f"unknown kind of noise {self.kind!r}; choose from {WHITE}, {BABBLE}, {RECORDED}")

    def draw_signal(self, seed: int, utterance_id: str, rate: int, sample_count: int) -> NoiseSignal:
        """Return the noise that `seed` selects for `utterance_id`, which has `sample_count` samples at `rate` Hz."""
        if self.kind == WHITE:
            return NoiseSignal(WHITE, partial(_generate_white_noise, seed, utterance_id))
        rng = create_rng(seed, "noise", utterance_id)
        if self.kind == BABBLE:
            name = BABBLE
            samples, mean_power = _load_babble(self, rate, seed)
        else:
            recording = self.recordings[rng.integers(len(self.recordings))]
            name = recording.id
            samples, mean_power = _load_recording(recording, rate, self.allow_pipes)
        first_offset = sample_nonsilent_offset(samples, mean_power, sample_count, rng)
        return NoiseSignal(name, lambda offset, count: read_looped_samples(samples, first_offset + offset, count))


def open_noise_source(noise: str, babble_path: StrPath | None, seed: int, job: Job) -> tuple[NoiseSource, list[str]]:
    """Return the source that `--noise` names and the paths of its files, after decoding each recording once.

    Parameters
    ----------
    noise : str
        "white", "babble", or the path of noise recordings.
    babble_path : path-like, optional
        The speech that babble is mixed from.
    seed : int
        Selects the utterances of the babble.
    job : Job
        Decodes the recordings. `--skip-bad` does not apply, since a bad noise file is no reason to skip speech.
    """
    if noise == WHITE:
        return NoiseSource(), []
    if noise == BABBLE:
        if babble_path is None:
            raise DataError("--noise babble needs --babble-from, the speech to mix it from")
        data = read_audio_set(babble_path)
        indices = create_rng(seed, "voices").permutation(len(data.utterances))[:_MAX_BABBLE_UTTERANCES]
        source = NoiseSource(BABBLE, tuple(data.utterances[index] for index in indices), job.audio_options.allow_pipes)
    elif os.path.exists(noise):
        data = read_audio_set(noise)
        source = NoiseSource(RECORDED, tuple(data.utterances), job.audio_options.allow_pipes)
    else:
        raise DataError(f"--noise {noise}: is neither white nor babble, and no such file or directory exists")
    check_recording = partial(_check_recording, source.kind, source.allow_pipes)
    list(replace(job, skip_bad=False).map_utterances(check_recording, source.recordings, "reading noise"))
    return source, list(data.list_files())


def _check_recording(kind: str, allow_pipes: bool, recording: Utterance) -> None:
    samples = read_first_channel(recording, None, allow_pipes)
    if kind == RECORDED and not samples.any():
        raise DataError(_SILENT_NOISE_MESSAGE)


@lru_cache(maxsize=1)  # an utterance of one block is read once to measure the noise and once to mix it
def _generate_white_noise(seed: int, utterance_id: str, offset: int, count: int) -> Samples:
    return create_rng(seed, "white", utterance_id, str(offset)).standard_normal(count, np.float32)


@cache_per_command(max_size=3)
def _load_recording(recording: Utterance, rate: int, allow_pipes: bool) -> tuple[Samples, float]:
    with prefix_errors(f"the noise {os.path.basename(recording.source)}"):
        samples = read_first_channel(recording, rate, allow_pipes)
    return samples, _compute_mean_power(samples)


@cache_per_command(max_size=3)
def _load_babble(source: NoiseSource, rate: int, seed: int) -> tuple[Samples, float]:
    def read_utterances() -> Iterator[Samples]:
        for recording in source.recordings:
            with prefix_errors(f"the noise {os.path.basename(recording.source)}"):
                yield read_first_channel(recording, rate, source.allow_pipes)

    samples = mix_babble(read_utterances(), _BABBLE_TALKER_COUNT, _BABBLE_SECONDS * rate, create_rng(seed, "babble"))
    return samples, _compute_mean_power(samples)


def _compute_mean_power(samples: Samples) -> float:
    energy = compute_energy(samples)
    if energy == 0:
        raise DataError(_SILENT_NOISE_MESSAGE)
    return energy / len(samples)


def format_recording_rows(recordings: Iterable[Utterance]) -> OptionValue:
    """Return `recordings` as JSON rows of id, source, start and end."""
    return [[recording.id, recording.source, recording.start, recording.end] for recording in recordings]


def parse_recording_rows(rows: OptionValue) -> tuple[Utterance, ...]:
    """Invert `format_recording_rows`."""
    return tuple(Utterance(*row) for row in cast(Iterable[tuple[str, str, float, float | None]], rows))


def read_first_channel(
    recording: Utterance, rate: int | None, allow_pipes: bool, max_seconds: int = _MAX_RECORDING_SECONDS
) -> Samples:
    """Return up to `max_seconds` of `recording` at `rate` Hz, or at its own rate if that is None.

    Noise and impulse responses come from microphone arrays, whose channels differ, so only the first is read.
    """
    stream = AudioStream(recording, rate, AudioOptions(channel=0, allow_upsample=True, allow_pipes=allow_pipes))
    remaining_count = max_seconds * stream.rate
    blocks = []
    for block in stream:
        blocks.append(block[:remaining_count])
        remaining_count -= len(block)
        if remaining_count <= 0:
            break
    return np.concatenate(blocks)
