"""The `compare` command."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import click
from click.core import ParameterSource

from spoofkit.cli.common import log, with_job
from spoofkit.cli.parameters import INPUT_PATH, MODEL_PATH, OUTPUT_PATH
from spoofkit.cli.selection_options import with_selection
from spoofkit.io.atomic import STANDARD_STREAM, create_text_file
from spoofkit.io.saved_results import write_json
from spoofkit.runtime.job import Job
from spoofkit.runtime.output_formats import is_html_page
from spoofkit.runtime.outputs import OutputType, open_output, report_skipped
from spoofkit.verdicts.check_recordings import read_questioned_recordings
from spoofkit.verdicts.comparison.compare_recordings import (
    CaseResult,
    ComparisonOptions,
    compare_recordings,
    read_known_recordings,
)
from spoofkit.verdicts.comparison.examination import ModelNames
from spoofkit.verdicts.comparison.selection import KNOWN, QUESTIONED, Selection
from spoofkit.verdicts.comparison.wording import format_case, format_summary

_CASE_REPORT = OutputType("a report that `compare` wrote", partial(is_html_page, "compare"))
_MAX_HTML_RECORDINGS = 200
_EXECUTION_FLAGS = frozenset({"--nj", "--cluster"})  # They do not affect the results, and are particular to a site.


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with a finding per questioned recording.")
@click.option("--html", "html_path", type=OUTPUT_PATH, metavar="REPORT.html", help="Also write the case report.")
@click.option(
    "--case",
    "case_entries",
    multiple=True,
    metavar="NAME=VALUE",
    help="A field at the top of the case report, such as 'Examiner=...'. May be repeated.",
)
@click.option(
    "--also-known",
    "further_known_paths",
    type=INPUT_PATH,
    multiple=True,
    metavar="AUDIO",
    help="Further recordings of the known speaker. May be repeated.",
)
@with_selection(KNOWN)
@with_selection(QUESTIONED)
@click.option(
    "--one-speaker",
    "assumes_one_speaker",
    is_flag=True,
    help="Give a verdict even if a recording seems to hold several speakers.",
)
@click.option("--model", "verifier_name", type=MODEL_PATH, default=ModelNames.verifier, help="A calibrated verifier.")
@click.option(
    "--synthesis-model", type=MODEL_PATH, default=ModelNames.synthesis, help="The system that detects synthetic speech."
)
@click.option(
    "--pitch-shift-model", type=MODEL_PATH, default=ModelNames.pitch_shift, help="The system that detects pitch shifts."
)
@with_job(networks=True, shards=False)
@click.argument("known_path", type=INPUT_PATH, metavar="KNOWN")
@click.argument("questioned_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="QUESTIONED...")
def command(
    job: Job,
    as_json: bool,
    html_path: str | None,
    case_entries: tuple[str, ...],
    further_known_paths: tuple[str, ...],
    known_selection: Selection,
    questioned_selection: Selection,
    assumes_one_speaker: bool,
    verifier_name: str,
    synthesis_model: str,
    pitch_shift_model: str,
    known_path: str,
    questioned_paths: tuple[str, ...],
) -> None:
    """Each questioned recording gets a verdict and a likelihood ratio for same against different speaker. It is first
    checked for synthetic speech, which never supports the same speaker, and for a pitch shift, which is undone. A
    recording that seems to hold several speakers is flagged, and is inconclusive if their results differ. The exit
    status is 0 whatever the verdict.

    KNOWN is a recording of the known speaker, or a directory or list of them. QUESTIONED may also be a directory or
    a list.

    \b
    Examples:
      spoofkit compare interview.wav voicemail.m4a
      spoofkit compare --html report.html --case 'Case=2027/014' known/ calls/
      spoofkit compare --known-labels interview.rttm --known-speaker B \\
        --questioned-channel 1 --questioned-time 0:12-0:48 interview.wav call.wav
    """
    case_fields = _parse_case_fields(case_entries)
    if case_fields and not html_path:
        raise click.UsageError("--case fills in the case report; give --html REPORT.html too.")
    if html_path and not html_path.lower().endswith((".html", ".htm")):
        raise click.UsageError(f"--html takes a name that ends in .html, not {html_path}.")
    known = read_known_recordings([known_path, *further_known_paths])
    questioned = read_questioned_recordings(questioned_paths)
    recording_count = len(known.utterances) + len(questioned.utterances)
    if html_path and recording_count > _MAX_HTML_RECORDINGS:
        raise click.UsageError(f"--html takes at most {_MAX_HTML_RECORDINGS} recordings, not {recording_count:,}.")

    models = ModelNames(verifier_name, synthesis_model, pitch_shift_model)
    options = ComparisonOptions(models, known_selection, questioned_selection, assumes_one_speaker, bool(html_path))
    input_paths = [verifier_name, synthesis_model, pitch_shift_model, *known.list_files(), *questioned.list_files()]
    input_paths += known_selection.list_label_files() + questioned_selection.list_label_files()
    with open_output(html_path, _CASE_REPORT, input_paths) if html_path else nullcontext():
        case = compare_recordings(known, questioned, options, job)
        if html_path:
            _write_report(html_path, case, case_fields)
    if as_json:
        model_entry = {"model": case.describe_verifier()}
        items = [finding.to_dict() | {"summary": format_summary(finding)} | model_entry for finding in case.findings]
        write_json(STANDARD_STREAM, items, indent=2)
    else:
        click.echo(format_case(case))
    report_skipped(job)


def _parse_case_fields(entries: Sequence[str]) -> list[tuple[str, str]]:
    fields = []
    for entry in entries:
        name, separator, value = entry.partition("=")
        if not separator or not name.strip():
            raise click.BadParameter(f"{entry!r} is not NAME=VALUE, such as 'Case=2027/014'.", param_hint="--case")
        fields.append((name.strip(), value.strip()))
    return fields


def _write_report(path: str, case: CaseResult, case_fields: Sequence[tuple[str, str]]) -> None:
    from spoofkit.verdicts.comparison.case_report import render_case_report

    page = render_case_report(case, case_fields, _format_command(click.get_current_context()))
    with create_text_file(path) as stream:
        stream.write(page)
    log.info("wrote %s", path)


def _format_command(context: click.Context) -> str:
    """Return the command of `context` for a POSIX shell, with a line for each option and argument."""
    option_lines = []
    arguments = []
    for parameter in context.command.params:
        name = parameter.name or ""
        flag = parameter.opts[0]
        is_given = context.get_parameter_source(name) in (ParameterSource.COMMANDLINE, ParameterSource.ENVIRONMENT)
        if not is_given or flag in _EXECUTION_FLAGS:
            continue
        value = context.params[name]
        values = list(map(str, value if isinstance(value, tuple) else [value]))
        if isinstance(parameter, click.Argument):
            arguments += values
        elif isinstance(value, bool):
            option_lines += [flag] if value else []
        else:
            option_lines += [shlex.join([flag, text]) for text in values]
    if any(argument.startswith("-") for argument in arguments):
        option_lines.append("--")
    return " \\\n  ".join(["spoofkit compare", *option_lines, *map(shlex.quote, arguments)])
