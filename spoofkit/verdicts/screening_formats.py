"""The rows of a screening, as JSON Lines and as CSV."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, override

from spoofkit.errors import DataError
from spoofkit.reports.results_tsv import escape_formula
from spoofkit.runtime.output_formats import read_head

CSV_COLUMNS = (
    "id",
    "file",
    "channel",
    "status",
    "verdict",
    "likelihood_ratio",
    "log_likelihood_ratio",
    "duration",
    "summary",
    "sha256",
    "system_sha256",
    "current",
    "row_count",
    "settings",
)
_REQUIRED_KEYS = frozenset(("id", "file", "status", "verdict", "sha256", "current", "row_count", "settings"))
_REQUIRED_COLUMNS = _REQUIRED_KEYS | {"channel"}
_TEXT_COLUMNS = frozenset(("id", "file", "summary"))
_DELIMITERS = ",;\t"
_TEXT_MARKER = "'"
_SETTINGS_CELL = re.compile(rf"[{_DELIMITERS}][0-9a-f]{{32}}\b")
_JSON_ROW_START = b'{"id": "'
_REMEDY = "repair or delete that line, or choose another output name"


@dataclass(frozen=True)
class Row:
    """The result for one file or channel.

    Attributes
    ----------
    values : dict
        The JSON object. A row that was read from CSV has only the keys in `CSV_COLUMNS`, with text values.
    user_cells : dict of int to str
        The non-empty cells of columns that a user has added to the CSV, by column index.
    """

    values: dict[str, object]
    user_cells: dict[int, str] = field(default_factory=dict)

    def get_text(self, key: str) -> str:
        """Return the value of `key` as in a CSV cell: empty if it is absent or null."""
        value = self.values.get(key)
        if isinstance(value, bool):
            return json.dumps(value)
        return "" if value is None else str(value)

    def replace_values(self, values: dict[str, object]) -> Row:
        """Return a copy in which `values` replace those with the same keys."""
        return Row(self.values | values, self.user_cells)


class RowEncoder(Protocol):
    """An output format for rows."""

    def encode_header(self) -> bytes:
        """Return what precedes the first row."""

    def encode_row(self, row: Row) -> bytes:
        """Return `row` with its line terminator."""


class RowFormat(RowEncoder, Protocol):
    """An output format that can also be read."""

    def read_rows(self, path: str) -> Iterator[Row]:
        """Yield the rows of `path`, except a half-written last one. Any other damage raises `DataError`."""


class TextFormat(RowEncoder):
    """A line for the terminal, with the id and the verdict."""

    @override
    def encode_header(self) -> bytes:
        return b""

    @override
    def encode_row(self, row: Row) -> bytes:
        channel = row.get_text("channel")
        title = f"{row.get_text('id')}, channel {channel}" if channel else row.get_text("id")
        line = f"{title}: {row.get_text('verdict') or row.get_text('status')}"
        return f"{line if line.isprintable() else repr(line)}\n".encode()


class JsonLinesFormat(RowFormat):
    """One JSON object per line, in ASCII."""

    @override
    def encode_header(self) -> bytes:
        return b""

    @override
    def encode_row(self, row: Row) -> bytes:
        return json.dumps(row.values, allow_nan=False).encode() + b"\n"

    @override
    def read_rows(self, path: str) -> Iterator[Row]:
        with open(path, "rb") as file:
            for line_number, line in enumerate(file, 1):
                try:
                    values = json.loads(line)
                except ValueError:
                    is_row_prefix = _JSON_ROW_START.startswith(line[: len(_JSON_ROW_START)])
                    if line.isspace() or (is_row_prefix and not line.endswith(b"\n")):
                        continue
                    values = None
                if not isinstance(values, dict) or not values.keys() >= _REQUIRED_KEYS:
                    raise DataError(f"{path}: line {line_number} is not a row that `check` wrote; {_REMEDY}")
                yield Row(values)


@dataclass(frozen=True)
class CsvFormat(RowFormat):
    """CSV with the columns in `header`, a `delimiter`, and a `byte_order_mark` that may be empty."""

    header: Sequence[str] = CSV_COLUMNS
    delimiter: str = ","
    byte_order_mark: bytes = b""

    @classmethod
    def from_file(cls, path: str) -> Self | None:
        """Return the layout of the file at `path`, or None if its header is not that of a screening."""
        head = read_head(path)
        if cls().encode_header().startswith(head):
            return cls()
        byte_order_mark = codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b""
        text = head.decode("utf-8-sig", "surrogateescape")
        for delimiter in _DELIMITERS:
            header = next(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), [])
            if _REQUIRED_COLUMNS.issubset(header):
                return cls(header, delimiter, byte_order_mark)
        return None

    @override
    def encode_header(self) -> bytes:
        return self.byte_order_mark + self._encode_cells(self.header)

    @override
    def encode_row(self, row: Row) -> bytes:
        cells = {index: _format_cell(row, name) for index, name in self._get_result_columns().items()} | row.user_cells
        cell_count = max(len(self.header), max(cells) + 1)
        return self._encode_cells([cells.get(index, "") for index in range(cell_count)])

    @override
    def read_rows(self, path: str) -> Iterator[Row]:
        for name in CSV_COLUMNS:
            if self.header.count(name) > 1:
                raise DataError(f"{path}: has two columns named {name}; rename the one that was added")
        columns = self._get_result_columns()
        records = self._read_records(path)
        next(records, None)
        for cells, is_terminated in records:
            row = Row(
                {name: _parse_cell(cells[index], name) for index, name in columns.items() if index < len(cells)},
                {index: cell for index, cell in enumerate(cells) if cell and index not in columns},
            )
            if not is_terminated:
                if len(cells) < len(self.header) and not row.user_cells:
                    continue
                may_hide_truncation = columns.get(len(cells) - 1, "settings") != "settings"
                if may_hide_truncation:
                    row = row.replace_values({"settings": ""})  # prevents its reuse
            if any(cells):
                yield row

    def _get_result_columns(self) -> dict[int, str]:
        return {self.header.index(name): name for name in CSV_COLUMNS if name in self.header}

    def _encode_cells(self, cells: Sequence[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerow(cells)
        return text.getvalue().encode("utf-8", "surrogateescape")

    def _read_records(self, path: str) -> Iterator[tuple[list[str], bool]]:
        """Yield the cells of each record, and whether it has a line terminator."""
        record_lines: list[str] = []

        def read_lines() -> Iterator[str]:
            with open(path, encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                for line in file:
                    record_lines.append(line)
                    yield line

        lines = read_lines()
        reader = csv.reader(lines, delimiter=self.delimiter, strict=True)
        try:
            for cells in reader:
                yield cells, record_lines[-1].endswith(("\n", "\r"))
                record_lines.clear()
        except csv.Error as error:
            # A stray quote also runs to the end of the file, but unlike a half-written row it encloses complete rows.
            if next(lines, None) is not None or any(map(_SETTINGS_CELL.search, record_lines)):
                raise DataError(f"{path}: line {reader.line_num} is not valid CSV ({error}); {_REMEDY}") from None


def _format_cell(row: Row, column_name: str) -> str:
    text = row.get_text(column_name)
    if column_name not in _TEXT_COLUMNS:
        return text
    return _TEXT_MARKER + text if text.startswith(_TEXT_MARKER) else escape_formula(text)


def _parse_cell(cell: str, column_name: str) -> str:
    return cell.removeprefix(_TEXT_MARKER) if column_name in _TEXT_COLUMNS else cell
