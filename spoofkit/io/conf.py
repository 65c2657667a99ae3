"""Kaldi's configuration files: one `--name=value` per line, with `#` comments."""

import re
from collections.abc import Iterator

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath
from spoofkit.io.text import read_numbered_lines

_SETTING = re.compile(r"""--(?P<name>[\w-]+)(?:(?:\s*=\s*|\s+)["']?(?P<value>[^\s"']*)["']?)?""")
_MAX_QUOTED_CHARACTERS = 80


def read_conf(path: StrPath) -> Iterator[tuple[str, str, str]]:
    """Yield each setting's location (`PATH, line N`), its name with underscores, and its value.

    The value of a bare `--name` is `true`.
    """
    for line_number, line in read_numbered_lines(path):
        text = line.partition("#")[0].strip()
        if not text:
            continue
        location = f"{path}, line {line_number}"
        match = _SETTING.fullmatch(text)
        if match is None:
            raise DataError(f"{location}: expected one --name=value, found {text[:_MAX_QUOTED_CHARACTERS]!r}")
        yield location, match["name"].lower().replace("-", "_"), match["value"] or "true"
