"""The part of `check` that writes JSON Lines or CSV."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from spoofkit.cli.common import log
from spoofkit.errors import format_count
from spoofkit.io.atomic import STANDARD_STREAM, create_binary_file
from spoofkit.io.output_streams import is_stream
from spoofkit.runtime.job import Job
from spoofkit.verdicts.check_recordings import prepare_check
from spoofkit.verdicts.screening import screen_items
from spoofkit.verdicts.screening_file import is_results_path, open_results_file, select_row_format
from spoofkit.verdicts.screening_formats import CsvFormat, JsonLinesFormat, RowEncoder, TextFormat
from spoofkit.verdicts.screening_inputs import list_screened_items


def run_screening(
    system_name: str, input_paths: Sequence[str], job: Job, stdout_format: RowEncoder | None, save_path: str | None
) -> set[str]:
    """Screen `input_paths`, log the counts, and return the verdicts that occurred.

    Parameters
    ----------
    system_name : str
        The system file.
    input_paths : sequence of str
        Files, directories and lists.
    job : Job
        Where and how the work runs.
    stdout_format : RowEncoder, optional
        The format of standard output; None gives a line of text for each row.
    save_path : str, optional
        The results file.
    """
    file_format = select_row_format(save_path) if save_path else None
    if save_path and not file_format:
        raise click.UsageError(f"With --jsonl or --csv, --save takes a name that ends in .jsonl or .csv: {save_path}.")
    if isinstance(stdout_format, JsonLinesFormat) and isinstance(file_format, CsvFormat):
        raise click.UsageError("--jsonl needs the whole findings, which CSV does not keep; use --save FILE.jsonl.")
    task, job = prepare_check(system_name, job)
    results_path = Path(os.path.realpath(save_path)) if save_path else None
    items = list_screened_items(input_paths, partial(_is_output_path, results_path))

    reused_count = 0
    verdicts = set[str]()
    status_counts = Counter[str]()
    with ExitStack() as outputs:
        streams = [(outputs.enter_context(create_binary_file(STANDARD_STREAM)), stdout_format or TextFormat())]
        results_file = None
        if save_path and file_format and is_stream(save_path):
            streams.append((outputs.enter_context(create_binary_file(save_path)), file_format))
        elif save_path and file_format:
            results_file = outputs.enter_context(open_results_file(save_path, file_format, [system_name]))
        for stream, row_format in streams:
            stream.write(row_format.encode_header())
        for rows, is_reused in screen_items(items, task, job, results_file):
            for stream, row_format in streams:
                stream.writelines(map(row_format.encode_row, rows))
                stream.flush()
            if is_reused:
                reused_count += 1
            verdicts.update(row.get_text("verdict") for row in rows)
            status_counts.update(row.get_text("status") for row in rows)
    counts = f"{format_count(len(items), 'file')}: {reused_count:,} reused, {len(items) - reused_count:,} checked"
    statuses = ", ".join(f"{count:,} {status}" for status, count in status_counts.most_common())
    log.info("screened %s%s", counts, f"; rows: {statuses}" if statuses else "")
    return verdicts


def _is_output_path(results_path: Path | None, path: str) -> bool:
    """Return whether `path` belongs to the results file, or the shell has redirected standard output to it."""
    if results_path and is_results_path(results_path, path):
        return True
    try:
        return os.path.samefile(path, "/dev/stdout")
    except OSError:
        return False
