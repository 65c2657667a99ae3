"""Writing tables to files, in the format that each file's extension selects."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial

from spoofkit.evaluation.results import EvaluationResult
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.reports.results_tsv import format_results_tsv
from spoofkit.reports.table_formats import LATEX_FIRST_LINE, MARKDOWN_FIRST_LINE, TABLE_FORMATTERS
from spoofkit.reports.tables import Table
from spoofkit.runtime.output_formats import read_head
from spoofkit.runtime.outputs import RESULTS_TABLE, OutputType, open_output

_TABLE_NOUN = "a table that spoofkit wrote"


def _has_prefix(prefix: str, path: str) -> bool:
    return read_head(path).startswith(prefix.encode())


_OUTPUT_TYPES = {
    ".tex": OutputType(_TABLE_NOUN, partial(_has_prefix, LATEX_FIRST_LINE)),
    ".md": OutputType(_TABLE_NOUN, partial(_has_prefix, MARKDOWN_FIRST_LINE)),
    # CSV has no comments, so the output's record tells it from a user's own table.
    ".csv": OutputType(_TABLE_NOUN, partial(_has_prefix, "system,"), command_name="table"),
}


def get_table_extension(path: StrPath) -> str:
    """Return the extension of `path` in lower case, with its dot."""
    return os.path.splitext(path)[1].lower()


def open_table_files(stack: ExitStack, table_paths: Iterable[str], input_paths: Sequence[StrPath | None]) -> None:
    """Check that each of `table_paths` may be written, and complete it when `stack` closes. See `open_output`."""
    for path in table_paths:
        output_type = _OUTPUT_TYPES.get(get_table_extension(path), RESULTS_TABLE)
        stack.enter_context(open_output(path, output_type, input_paths))


def format_table_file(path: StrPath, table: Table, results: Sequence[EvaluationResult]) -> str:
    """Return `table` if the extension of `path` is in `TABLE_FORMATTERS`, and otherwise `results` as `results.tsv`."""
    formatter = TABLE_FORMATTERS.get(get_table_extension(path))
    return formatter(table) if formatter else format_results_tsv(results)


def write_table_files(table_paths: Iterable[str], table: Table, results: Sequence[EvaluationResult]) -> None:
    """Write the text that `format_table_file` gives to each of `table_paths`."""
    for path in table_paths:
        with create_text_file(path) as stream:
            stream.write(format_table_file(path, table, results))
