"""Convolution with recorded impulse responses, such as those of rooms, loudspeakers and microphones."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, override

from spoofkit.arrays import Samples
from spoofkit.caches import cache_per_command
from spoofkit.dsp.effects import convolve_response, measure_level
from spoofkit.errors import DataError, prefix_errors
from spoofkit.io.datadir import Utterance, read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.base import ChannelOptions, Options, Transform
from spoofkit.transforms.effects import match_energy
from spoofkit.transforms.noise_sources import format_recording_rows, parse_recording_rows, read_first_channel
from spoofkit.transforms.stream import Audio

_MAX_RESPONSE_SECONDS = 20


@dataclass(frozen=True, kw_only=True)
class RoomResponse(Transform):
    """Convolution with one impulse response per utterance, aligned at the response's peak and at the input's energy.

    Attributes
    ----------
    responses : tuple of Utterance
        The impulse responses from which one is drawn. `utt2room` gets its id.
    allow_pipes : bool
        Run the commands among `responses`.
    """

    name = "room"
    draw_column = "room"

    responses: tuple[Utterance, ...]
    allow_pipes: bool = False

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        recording = self.responses[self.create_utterance_rng(utterance_id).integers(len(self.responses))]
        with prefix_errors(f"the impulse response {recording.source}"):
            response = _load_response(recording, audio.rate, self.allow_pipes)
        audio = audio.cache_blocks()
        energy = measure_level(audio.blocks).energy
        result = audio.replace_blocks(lambda: convolve_response(audio.blocks, response))
        return match_energy(result, energy).add_columns(room=recording.id)

    @classmethod
    @override
    def get_channel_option_types(cls) -> dict[str, type]:
        return {"path": Path}

    @classmethod
    @override
    def list_required_options(cls) -> list[str]:
        return ["path"]

    @classmethod
    @override
    def open_channel(cls, options: ChannelOptions, seed: int, job: Job) -> tuple[Self, list[str]]:
        data = read_audio_set(str(options["path"]))
        allow_pipes = job.audio_options.allow_pipes
        # A bad impulse response is no reason to skip speech, so --skip-bad does not apply.
        strict_job = replace(job, skip_bad=False)
        list(strict_job.map_utterances(partial(_check_response, allow_pipes), data.utterances, "reading responses"))
        return cls(responses=tuple(data.utterances), allow_pipes=allow_pipes, seed=seed), list(data.list_files())

    @override
    def get_options(self) -> Options:
        return {"seed": self.seed, "responses": format_recording_rows(self.responses)}

    @classmethod
    @override
    def from_options(cls, options: Options) -> Self:
        """Invert `get_options`. Stored options never allow pipes: only the command line does."""
        responses = parse_recording_rows(options["responses"])
        return replace(super().from_options(options), responses=responses, allow_pipes=False)


def _check_response(allow_pipes: bool, recording: Utterance) -> None:
    _load_response(recording, None, allow_pipes)


@cache_per_command(max_size=64)
def _load_response(recording: Utterance, rate: int | None, allow_pipes: bool) -> Samples:
    response = read_first_channel(recording, rate, allow_pipes, _MAX_RESPONSE_SECONDS)
    if not response.any():
        raise DataError("the impulse response is silent; choose another recording")
    return response
