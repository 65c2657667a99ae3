"""The `disguise` command."""

from itertools import chain
from typing import override

import click

from spoofkit.cli.common import seed_option, with_job
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, CommaSeparated, Number
from spoofkit.cli.transform_options import log_derived_directory
from spoofkit.dsp.filter_presets import DISGUISE_RESPONSES
from spoofkit.dsp.shifting import MAX_SEMITONES, METHODS
from spoofkit.io.datadir import read_audio_set
from spoofkit.runtime.job import Job
from spoofkit.transforms.disguise import DisguiseOptions, disguise_corpus, undo_shifts


class _SemitoneRange(click.ParamType[list[float]]):
    """One non-zero shift, or the non-zero integers of LOW:HIGH. `all` and `random` stand for the widest range."""

    name = "k"

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        shifts: list[float]
        if value in ("all", "random"):
            shifts = list(range(-MAX_SEMITONES, MAX_SEMITONES + 1))
        elif ":" in value:
            bound_type: click.ParamType[int] = click.IntRange(-MAX_SEMITONES, MAX_SEMITONES)
            low, high = sorted(bound_type(bound, param, ctx) for bound in value.split(":", 1))
            shifts = list(range(low, high + 1))
        else:
            shifts = [Number(-MAX_SEMITONES, MAX_SEMITONES).convert(value, param, ctx)]
        nonzero_shifts = [shift for shift in shifts if shift != 0]
        if not nonzero_shifts:
            self.fail("a shift of 0 semitones is no disguise; see --keep-originals.", param, ctx)
        return nonzero_shifts


@click.command()
@click.option(
    "--semitones",
    "semitones_text",
    metavar="K",
    help="Shifts from -11 to 11: a number, a list (-4,2.5), a range (-3:3), `all`, or `random` for one per utterance.",
)
@click.option(
    "--method",
    "methods",
    type=CommaSeparated(click.Choice(METHODS)),
    default="sola",
    help="The time-stretching methods: sola, vocoder or both.",
)
@click.option(
    "--draws",
    "draw_count",
    type=click.IntRange(1),
    metavar="N",
    help="Write only N combinations of shift and method per utterance, drawn at random.",
)
@click.option(
    "--vary", "varies_settings", is_flag=True, help="Draw the shifter's settings for each copy, as training data needs."
)
@click.option(
    "--simulate",
    "presets",
    type=CommaSeparated(click.Choice(list(DISGUISE_RESPONSES))),
    help=f"Fixed filters that approximate physical disguises: {', '.join(DISGUISE_RESPONSES)}.",
)
@click.option(
    "--keep-originals",
    "keeps_originals",
    is_flag=True,
    help="Also write each utterance unchanged. One that is labelled as disguised or fake gets no other copy.",
)
@click.option(
    "--undo",
    "shifts_path",
    type=INPUT_PATH,
    metavar="SHIFTS",
    help="Shift each utterance back by its entry in this list of `utt semitones` lines, instead of disguising it.",
)
@seed_option
@with_job()
@click.argument("audio_path", type=SHARDED_INPUT_PATH, metavar="AUDIO")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(
    job: Job,
    semitones_text: str | None,
    methods: list[str],
    draw_count: int | None,
    varies_settings: bool,
    presets: list[str] | None,
    keeps_originals: bool,
    shifts_path: str | None,
    seed: int,
    audio_path: str,
    output_path: str,
) -> None:
    """Resamples, and restores the duration by SOLA or a phase vocoder. Writes a data directory with utt2label,
    utt2attack, utt2semitones and utt2source. With one copy per utterance the ids stay; with more they get a suffix.

    \b
    Examples:
      spoofkit disguise --semitones 4 clip.wav shifted
      spoofkit disguise --semitones all --keep-originals data/train data/train-disguised
    """
    shift_ranges = CommaSeparated(_SemitoneRange()).convert(semitones_text or "", None, None)
    has_disguises = bool(shift_ranges or presets)
    if has_disguises == bool(shifts_path) or not methods:
        raise click.UsageError("Give --semitones or --simulate; or else --undo.")
    data = read_audio_set(audio_path)
    if shifts_path:
        log_derived_directory(output_path, undo_shifts(data, shifts_path, methods[0], output_path, job))
        return
    if semitones_text == "random" and draw_count is None:
        draw_count = 1
    options = DisguiseOptions(
        semitones=list(chain.from_iterable(shift_ranges)),
        methods=methods,
        draw_count=draw_count,
        varies_settings=varies_settings,
        presets=presets or (),
        keeps_originals=keeps_originals,
        seed=seed,
    )
    log_derived_directory(output_path, disguise_corpus(data, options, output_path, job))
