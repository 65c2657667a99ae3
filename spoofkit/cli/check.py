"""The `check` command."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import override

import click

from spoofkit.cli.common import log, with_job
from spoofkit.cli.parameters import MODEL_PATH, OUTPUT_PATH, SHARDED_INPUT_PATH, CommaSeparated
from spoofkit.cli.screening import run_screening
from spoofkit.io.atomic import STANDARD_STREAM, create_text_file
from spoofkit.io.file_types import detect_file_type, has_audio_extension
from spoofkit.io.saved_results import write_json
from spoofkit.neural.pretrained_weights import is_checkpoint, resolve_model_path
from spoofkit.resources import DEFAULT_SYSTEM, find_builtin_system
from spoofkit.runtime.job import Job
from spoofkit.runtime.outputs import FINDINGS_JSON, FINDINGS_PAGE, open_output, report_skipped
from spoofkit.verdicts.check_recordings import check_recordings, prepare_check, read_questioned_recordings
from spoofkit.verdicts.findings import INCONCLUSIVE, UNREADABLE, AnyFinding
from spoofkit.verdicts.screening_file import select_row_format
from spoofkit.verdicts.screening_formats import CsvFormat, JsonLinesFormat
from spoofkit.verdicts.text_report import format_findings, format_summary

_MAX_HTML_RECORDINGS = 500
_FAIL_ON_EXIT_STATUS = 3
_FAKE = "fake"


class _CheckCommand(click.Command):
    """Parses `[SYSTEM] FILE...`, in which only the first argument itself tells whether a system is given."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            remaining_args = super().parse_args(ctx, args)
        except click.MissingParameter:
            raise click.UsageError("Missing argument 'FILE...'.", ctx) from None
        first_argument = ctx.params.get("system_name")
        input_paths = ctx.params.get("input_paths") or ()
        if first_argument is None or ctx.resilient_parsing:
            return remaining_args
        if not _is_model(first_argument) or (not input_paths and os.path.isdir(first_argument)):
            ctx.params.update(system_name=DEFAULT_SYSTEM, input_paths=(first_argument, *input_paths))
        elif not input_paths:
            raise click.UsageError(f"{first_argument} is a system; give the recordings to check after it.", ctx)
        return remaining_args


def _is_model(argument: str) -> bool:
    if find_builtin_system(argument) or argument.lower().endswith((".h5", ".hdf5")):
        return True
    if os.path.isfile(argument) and detect_file_type(argument) == "hdf5":
        return True
    is_missing_path = "/" in argument and not os.path.exists(argument)  # which could also be the name of a hub model
    return not is_missing_path and not has_audio_extension(argument) and is_checkpoint(argument)


@click.command(cls=_CheckCommand)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with an object for each finding.")
@click.option("--jsonl", "as_json_lines", is_flag=True, help="Screen the files, and print a line of JSON for each.")
@click.option("--csv", "as_csv", is_flag=True, help="Screen the files, and print a CSV row for each.")
@click.option(
    "--save",
    "save_path",
    type=OUTPUT_PATH,
    metavar="FILE",
    help="Also write the findings as JSON. FILE.jsonl or FILE.csv screens instead: it gets a row for each file, and a "
    "rerun checks only new or changed files.",
)
@click.option(
    "--fail-on",
    "failing_verdicts",
    type=CommaSeparated(click.Choice([_FAKE, INCONCLUSIVE, UNREADABLE])),
    metavar="VERDICT,...",
    help="Exit with status 3 if a recording has one of these verdicts: fake (or disguised), inconclusive, unreadable.",
)
@click.option(
    "--html",
    "html_path",
    type=OUTPUT_PATH,
    metavar="PAGE.html",
    help="Also write a page that shows each timeline above a spectrogram.",
)
@with_job(networks=True)
@click.argument("system_name", type=MODEL_PATH, metavar="[SYSTEM]")
@click.argument("input_paths", type=SHARDED_INPUT_PATH, nargs=-1, metavar="FILE...")
def command(
    job: Job,
    as_json: bool,
    as_json_lines: bool,
    as_csv: bool,
    save_path: str | None,
    failing_verdicts: list[str] | None,
    html_path: str | None,
    system_name: str,
    input_paths: tuple[str, ...],
) -> None:
    """Each recording gets a verdict, a likelihood ratio, the system's error rates, the file's hash, and the times and
    subsystems that drove the score. Leading and trailing silence is ignored, and channels with different sounds are
    judged separately. A recording outside the conditions that the system was validated on is inconclusive, with the
    reason. The exit status is 0 whatever the verdict, unless --fail-on is given.

    Without SYSTEM, the built-in `general` tells real from synthetic speech. SYSTEM may be `pitch-shift`, a file in a
    recipe's WORK/models, or the output of `calibrate`. FILE may also be a directory or a list.
    A screening lists every file with its hash and a status code, and continues past unreadable ones.

    \b
    Examples:
      spoofkit check note.opus
      spoofkit check --html evidence.html exp/models/ensemble.h5 exhibits/*.wav
      spoofkit check --save results.csv --fail-on fake inbox
    """
    if [as_json, as_json_lines, as_csv].count(True) > 1:
        raise click.UsageError("Give only one of --json, --jsonl and --csv.")
    stdout_format = JsonLinesFormat() if as_json_lines else CsvFormat() if as_csv else None
    if stdout_format or (save_path and select_row_format(save_path)):
        if as_json or html_path or job.shard:
            raise click.UsageError("A screening (JSON Lines or CSV) does not take --json, --html or --shard.")
        verdicts = run_screening(system_name, input_paths, job, stdout_format, save_path)
    else:
        verdicts = _report_findings(system_name, input_paths, job, as_json, save_path, html_path)
    if failing_verdicts:
        task, _ = prepare_check(system_name, job)
        negative_label = task.load_system_file().system.negative_label
        if verdicts & {negative_label if verdict == _FAKE else verdict for verdict in failing_verdicts}:
            click.get_current_context().exit(_FAIL_ON_EXIT_STATUS)


def _report_findings(
    system_name: str, input_paths: Sequence[str], job: Job, as_json: bool, save_path: str | None, html_path: str | None
) -> set[str]:
    """Check the recordings, write the outputs, and return the verdicts that occurred."""
    data = read_questioned_recordings(input_paths)
    if html_path and not html_path.lower().endswith((".html", ".htm")):
        raise click.UsageError(f"--html takes a name that ends in .html, not {html_path}.")
    if html_path and len(data.utterances) > _MAX_HTML_RECORDINGS:
        raise click.UsageError(f"--html takes at most {_MAX_HTML_RECORDINGS} recordings, not {len(data.utterances):,}.")

    protected_paths = [resolve_model_path(system_name), *data.list_files()]
    with ExitStack() as outputs:
        if html_path:
            outputs.enter_context(open_output(html_path, FINDINGS_PAGE, protected_paths))
        if save_path:
            outputs.enter_context(open_output(save_path, FINDINGS_JSON, protected_paths, job))
        findings = check_recordings(system_name, data, job, with_spectrograms=bool(html_path))
        if html_path and findings:
            _write_html(html_path, findings)
        elif html_path:
            log.warning("%s: not written, as there is no recording to show", html_path)
        if save_path:
            _write_json(save_path, findings)
    if as_json:
        _write_json(STANDARD_STREAM, findings)
    elif findings:
        click.echo(format_findings(findings))
    if not save_path:
        report_skipped(job)
    return {finding.verdict for finding in findings}


def _write_json(path: str, findings: Sequence[AnyFinding]) -> None:
    write_json(path, [finding.to_dict() | {"summary": format_summary(finding)} for finding in findings], indent=2)


def _write_html(path: str, findings: Sequence[AnyFinding]) -> None:
    from spoofkit.verdicts.html_report import render_findings

    with create_text_file(path) as stream:
        stream.write(render_findings(findings))
    log.info("wrote %s", path)
