"""A channel of `--through`, ready to apply: its transforms, the files that they read, and the column that they fill."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spoofkit.errors import DataError
from spoofkit.features.options import format_option_value
from spoofkit.io.datadir import DataDir
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng
from spoofkit.transforms.base import TRANSFORMS, Transform
from spoofkit.transforms.channel_spec import ChannelSpec, StageSpec
from spoofkit.transforms.stream import Audio

TRANSFORM_COLUMN = "transform"
"""`utt2transform` lists the transforms that an utterance passed through, with their options and draws."""
# A command that applies only one of these to each copy does not start the column.
_BASIC_LABELS = frozenset(("4khz", "mono", "mp3", "resampling"))


@dataclass(frozen=True)
class _Stage:
    transform: Transform
    description: str


@dataclass(frozen=True)
class Channel:
    """Transforms that are applied in order, with no quantisation between them.

    Attributes
    ----------
    stages : tuple
        Each transform with its entry in `TRANSFORM_COLUMN`.
    is_recorded : bool
        Append those entries to the column.
    """

    stages: tuple[_Stage, ...]
    is_recorded: bool

    def __call__(self, audio: Audio, utterance_id: str) -> Audio:
        """Return `audio` after all stages. Their random draws depend only on their seeds and on `utterance_id`."""
        for stage in self.stages:
            result = stage.transform(audio, utterance_id)
            if self.is_recorded:
                draw_column = stage.transform.draw_column
                entry = stage.description + (f"[{result.columns[draw_column]}]" if draw_column else "")
                result = result.add_columns(**{TRANSFORM_COLUMN: audio.extend_column_value(TRANSFORM_COLUMN, entry)})
            audio = result
        return audio


def open_channels(specs: Sequence[ChannelSpec], data: DataDir, seed: int, job: Job) -> tuple[list[Channel], list[str]]:
    """Return the channel for each of `specs`, and the paths of all files that they read.

    Parameters
    ----------
    specs : sequence of ChannelSpec
        The parsed values of `--through`.
    data : DataDir
        The utterances that the channels will be applied to.
    seed : int
        Seed of all draws.
    job : Job
        Decodes the recordings that options name.

    Raises
    ------
    DataError
        If an option's value is out of range, or a file that it names is unusable.
    """
    is_basic = all(spec.format_label() in _BASIC_LABELS for spec in specs)
    is_recorded = not is_basic or TRANSFORM_COLUMN in data.columns
    channels = []
    input_paths: list[str] = []
    for spec in specs:
        stages: list[_Stage] = []
        for stage_spec in spec.stages:
            _check_paths(stage_spec)
            # A transform that is repeated in a channel must not repeat its draws.
            repeat_count = sum(stage.transform.name == stage_spec.name for stage in stages)
            stage_seed = int(create_rng(seed, "repeat", str(repeat_count)).integers(1 << 32)) if repeat_count else seed
            transform, paths = TRANSFORMS.get_class(stage_spec.name).open_channel(stage_spec.options, stage_seed, job)
            stages.append(_Stage(transform, _describe_stage(stage_spec, transform)))
            input_paths += paths
        channels.append(Channel(tuple(stages), is_recorded))
    return channels, input_paths


def _check_paths(spec: StageSpec) -> None:
    for name, value in spec.options.items():
        if isinstance(value, Path) and not value.exists():
            raise DataError(f"{value}: no such file or directory; correct the option {name} of {spec.name}")


def _describe_stage(spec: StageSpec, transform: Transform) -> str:
    """Return `NAME:OPTION=VALUE...` with defaults included, and without whitespace, which would split a column."""
    fields = [spec.name]
    for name in transform.get_channel_option_types():
        value = spec.options.get(name, getattr(transform, name, None))
        if value is not None:
            fields.append(f"{name}={value if isinstance(value, str | Path) else format_option_value(value)}")
    return re.sub(r"\s", "_", ":".join(fields))
