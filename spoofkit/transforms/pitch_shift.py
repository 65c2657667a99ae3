"""Pitch shifting as a transform, and lists of estimated shifts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast, override

from spoofkit.dsp.shifting import MAX_SEMITONES, PitchShifter
from spoofkit.errors import DataError, format_count, format_truncated_list
from spoofkit.io.atomic import StrPath
from spoofkit.io.trials import read_scores
from spoofkit.transforms.base import Options, Transform
from spoofkit.transforms.stream import Audio

_MAX_LISTED_SEMITONES = 2 * MAX_SEMITONES  # an estimate may overshoot the range of true shifts


@dataclass(frozen=True, kw_only=True)
class PitchShift(Transform):
    """Multiplies the pitch and the formants by 2^(semitones / 12), and keeps the length.

    Attributes
    ----------
    semitones : float
        The shift; positive is upwards.
    shifter : PitchShifter
        The time-stretching method and its settings.
    """

    name = "pitch-shift"
    is_channel = False

    semitones: float
    shifter: PitchShifter = field(default_factory=PitchShifter)

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        sample_count = audio.count_samples()
        return audio.replace_blocks(lambda: self.shifter(audio.blocks, sample_count, audio.rate, self.semitones))

    @override
    def get_options(self) -> Options:
        return {"semitones": self.semitones, "shifter": self.shifter.to_dict()}

    @classmethod
    @override
    def from_options(cls, options: Options) -> Self:
        other_options = dict(options)
        settings = cast(Mapping[str, str | float] | None, other_options.pop("shifter", None))
        shifter = PitchShifter.from_dict(settings) if settings else PitchShifter()
        return replace(super().from_options(other_options), shifter=shifter)


def read_shifts(path: StrPath, utterance_ids: Sequence[str]) -> Mapping[str, float]:
    """Return the shift in semitones of each of `utterance_ids`, from the `utt semitones` lines that `score` writes.

    Raises
    ------
    DataError
        If the file has another layout, lacks an utterance, or has a shift of more than 22 semitones.
    """
    table = read_scores(path)
    has_row_per_utterance = "utt" in table.columns and len(table.columns["utt"].names) == len(table)
    if not has_row_per_utterance:
        raise DataError(f"{path}: expected `utt semitones` lines, one per utterance")
    shifts = dict(zip(table.columns["utt"].list_texts(), table.scores["score"].tolist(), strict=True))
    missing_ids = [utterance_id for utterance_id in utterance_ids if utterance_id not in shifts]
    if missing_ids:
        raise DataError(
            f"{path}: has no shift for {format_count(len(missing_ids), 'utterance')}: "
            f"{format_truncated_list(missing_ids)}; add them"
        )
    requested_shifts = {utterance_id: shifts[utterance_id] for utterance_id in utterance_ids}
    invalid_ids = [
        utterance_id for utterance_id, shift in requested_shifts.items() if abs(shift) > _MAX_LISTED_SEMITONES
    ]
    if invalid_ids:
        raise DataError(
            f"{path}: the shifts of {format_truncated_list(invalid_ids)} are past {_MAX_LISTED_SEMITONES} semitones; "
            "give the output of a shift estimator"
        )
    return requested_shifts
