"""Writing disguised copies of a corpus, and undoing estimated pitch shifts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import override

from spoofkit.dsp.filter_presets import DISGUISE_RESPONSES, apply_frequency_response
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.datadir import DataDir
from spoofkit.io.table import parse_number
from spoofkit.labels import LABELS, SPOOF, normalise_label
from spoofkit.runtime.job import Job
from spoofkit.seeding import create_rng
from spoofkit.transforms.base import Transform
from spoofkit.transforms.derived_directory import write_derived_directory
from spoofkit.transforms.pitch_shift import PitchShift, read_shifts
from spoofkit.transforms.stream import NO_VALUE, Audio


@dataclass(frozen=True, kw_only=True)
class SimulatedDisguise(Transform):
    """A fixed filter that imitates the spectral effect of a physical disguise.

    Attributes
    ----------
    preset : str
        A key of `DISGUISE_RESPONSES`.
    """

    name = "simulated-disguise"
    is_channel = False

    preset: str

    def __post_init__(self) -> None:
        if self.preset not in DISGUISE_RESPONSES:
            raise DataError(f"unknown disguise {self.preset!r}; choose from {', '.join(DISGUISE_RESPONSES)}")

    @override
    def transform_audio(self, audio: Audio, utterance_id: str) -> Audio:
        response = DISGUISE_RESPONSES[self.preset]
        return audio.replace_blocks(lambda: apply_frequency_response(audio.blocks, audio.rate, response))


@dataclass(frozen=True, kw_only=True)
class DisguiseOptions:
    """Which copies `disguise_corpus` writes.

    Attributes
    ----------
    semitones : sequence of float
        The shifts. With `draw_count`, a shift that is listed twice is likelier to be drawn.
    methods : sequence of str
        Time-stretching methods; each is combined with each shift.
    draw_count : int, optional
        Write only this many distinct (method, shift) pairs per utterance.
    varies_settings : bool
        Draw the shifter's settings for each copy.
    presets : sequence of str
        Simulated disguises, which are keys of `DISGUISE_RESPONSES`.
    keeps_originals : bool
        Also write each utterance unchanged. One that is labelled as disguised or spoofed is then not disguised again.
    seed : int
        Seed of the draws.
    """

    semitones: Sequence[float] = ()
    methods: Sequence[str] = ("sola",)
    draw_count: int | None = None
    varies_settings: bool = False
    presets: Sequence[str] = ()
    keeps_originals: bool = False
    seed: int = 0


def disguise_corpus(data: DataDir, options: DisguiseOptions, output_path: StrPath, job: Job) -> DataDir:
    """Write the copies of `data` that `options` describes to `output_path`, and return that directory's contents."""
    return write_derived_directory(data, partial(_generate_disguises, options), output_path, job, "disguising")


def _generate_disguises(options: DisguiseOptions, audio: Audio, utterance_id: str) -> Iterator[tuple[str, Audio]]:
    audio = audio.add_columns(source=utterance_id)
    if options.keeps_originals:
        is_disguised = LABELS.get(normalise_label(audio.columns.get("label", ""))) == SPOOF
        if is_disguised:
            yield utterance_id, audio
            return
        yield utterance_id, audio.add_columns(label="original", attack=NO_VALUE, semitones="0")

    disguises: list[tuple[str, float, Transform]] = [
        (f"{shift.shifter.method}{shift.semitones:+g}", shift.semitones, shift)
        for shift in _draw_shifts(options, utterance_id)
    ]
    disguises += [(f"simulated-{name}", 0, SimulatedDisguise(preset=name)) for name in dict.fromkeys(options.presets)]
    keeps_id = len(disguises) == 1 and not options.keeps_originals
    input_semitones = parse_number(audio.columns.get("semitones", "0")) or 0
    for attack, semitones, transform in disguises:
        copy_id = utterance_id if keeps_id else f"{utterance_id}-{attack}"
        labelled_audio = audio.add_columns(
            label="disguised", attack=attack, semitones=f"{input_semitones + semitones:g}"
        )
        yield copy_id, transform(labelled_audio, copy_id)


def _draw_shifts(options: DisguiseOptions, utterance_id: str) -> list[PitchShift]:
    rng = create_rng(options.seed, "disguise", utterance_id)
    pairs = list(product(options.methods, options.semitones))
    if options.draw_count:
        pairs = [pairs[index] for index in rng.permutation(len(pairs))]
    shifts = []
    for method, semitones in list(dict.fromkeys(pairs))[: options.draw_count]:
        shifter = PitchShifter(method).randomise_settings(rng) if options.varies_settings else PitchShifter(method)
        shifts.append(PitchShift(semitones=semitones, shifter=shifter))
    return shifts


def undo_shifts(data: DataDir, shifts_path: StrPath, method: str, output_path: StrPath, job: Job) -> DataDir:
    """Shift each utterance back by its estimated shift, and return the contents of the new directory.

    Parameters
    ----------
    data : DataDir
        The disguised utterances.
    shifts_path : path-like
        A list of `utt semitones` lines. Its values are recorded in `utt2undone`.
    method : str
        The time-stretching method.
    output_path : path-like
        The new directory. Its `utt2semitones`, if `data` has one, holds the residual shifts.
    job : Job
        Where and how the work runs.
    """
    shifts = read_shifts(shifts_path, [utterance.id for utterance in data.utterances])
    shift_column = {utterance_id: repr(shift) for utterance_id, shift in shifts.items()}
    data = replace(data, columns=data.columns | {"undone": shift_column})
    generate_restored_copy = partial(_generate_restored_copy, PitchShifter(method))
    return write_derived_directory(data, generate_restored_copy, output_path, job, "undoing", [shifts_path])


def _generate_restored_copy(shifter: PitchShifter, audio: Audio, utterance_id: str) -> Iterator[tuple[str, Audio]]:
    estimated_semitones = float(audio.columns["undone"])
    audio = audio.add_columns(undone=f"{estimated_semitones:g}")
    true_semitones = parse_number(audio.columns.get("semitones", NO_VALUE))
    if true_semitones is not None:
        audio = audio.add_columns(semitones=f"{true_semitones - estimated_semitones:g}")
    yield utterance_id, PitchShift(semitones=-estimated_semitones, shifter=shifter)(audio, utterance_id)
