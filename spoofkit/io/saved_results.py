"""The JSON files of `eval-metrics`, `audit` and `check`."""

import json
from collections.abc import Sequence
from typing import Any

from spoofkit.errors import DataError
from spoofkit.evaluation.results import EvaluationResult, JsonObject
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.text import open_text


def write_json(path: StrPath, content: object, indent: int | None = None) -> None:
    """Write `content`, which holds no NaN or infinity, atomically to `path`, or to standard output for `-`."""
    with create_text_file(path) as stream:
        stream.write(json.dumps(content, indent=indent, allow_nan=False) + "\n")


def read_json(path: StrPath) -> Any:
    """Return the parsed content of the JSON file at `path`."""
    with open_text(path) as stream:
        text = stream.read()
    try:
        return json.loads(text)
    except ValueError as error:
        raise DataError(f"{path}: the JSON is truncated or damaged ({error}); write it again") from None


def read_saved_results(path: StrPath) -> tuple[str, Any]:
    """Return ("evaluation", a list of JSON objects) or ("audit", a JSON object), by the command that wrote `path`."""
    content = read_json(path)
    if _has_keys(content, "sets", "overlaps"):
        return "audit", content
    if isinstance(content, list) and all(_has_keys(item, "system", "trials") for item in content):
        return "evaluation", content
    raise DataError(f"{path}: is JSON that neither `eval-metrics` nor `audit` wrote; give a file from their --save")


def parse_evaluation_results(content: Sequence[JsonObject], path: StrPath) -> list[EvaluationResult]:
    """Return the results in `content`, which was read from `path`."""
    try:
        return list(map(EvaluationResult.from_dict, content))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{path}: a result has a missing or invalid member ({error}); write it again with `eval-metrics --save`"
        ) from None


def _has_keys(content: object, *names: str) -> bool:
    return isinstance(content, dict) and all(name in content for name in names)
