"""Evaluating scores that are in files, arrays or dictionaries."""

import os
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, Unpack, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from spoofkit.errors import DataError
from spoofkit.evaluation.results import EvaluationResult, JsonObject
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.tokeniser import EMPTY_CELL, TAB, quote_cell
from spoofkit.operations.evaluate_scores import evaluate_files
from spoofkit.operations.evaluation_request import EvaluationKeywords, EvaluationRequest

_DEFAULT_DRAW_COUNT = 1000


@runtime_checkable
class _ValuesById(Protocol):
    """A mapping or a pandas series."""

    def items(self) -> Iterable[tuple[Hashable, object]]: ...


type Values = _ValuesById | ArrayLike
"""Values by utterance id or by (enrolment id, test id), or an array in the order of the other arrays."""


def evaluate(
    scores: StrPath | Values,
    key: StrPath | Values | None = None,
    *,
    columns: Mapping[str, Values] | None = None,
    **options: Unpack[EvaluationKeywords],
) -> JsonObject:
    """Evaluate one system's scores.

    Parameters
    ----------
    scores : path-like, mapping or array-like
        A score file, scores by id, or an array of shape (trial_count,).
    key : path-like, mapping or array-like, optional
        The labels, unless the score file has a label column. An array of scores needs an array of labels.
    columns : mapping, optional
        For a key in memory, further columns in the same form, by name: "speaker" for the bootstrap, "attack", and
        any that `by` or `where` names.
    **options
        The options of `eval-metrics` that affect the metrics, with underscores. `where` maps a column to its values.

    Returns
    -------
    dict
        One object of `eval-metrics --json`.
    """
    return _evaluate_systems({"scores": scores}, key, columns or {}, options)[0].to_dict()


def compute_paired_test(
    scores: StrPath | Values,
    baseline: StrPath | Values,
    key: StrPath | Values | None = None,
    *,
    columns: Mapping[str, Values] | None = None,
    **options: Unpack[EvaluationKeywords],
) -> dict[str, JsonObject]:
    """Test `scores` against the `baseline` system's on the same trials, by a paired bootstrap.

    The arguments are those of `evaluate`, and `bootstrap` is 1000 by default.

    Returns
    -------
    dict
        By metric, the "difference" from the baseline, its "interval" and its two-sided "p_value".
    """
    if options.setdefault("bootstrap", _DEFAULT_DRAW_COUNT) < 1:
        raise DataError(f"bootstrap is {options['bootstrap']}; a paired test needs at least 1 draw")
    _, result = _evaluate_systems({"baseline": baseline, "scores": scores}, key, columns or {}, options)
    if result.comparison is None:
        raise DataError("scores and baseline do not have the same trial ids; a paired test needs both on one key")
    return {name: test.to_dict() for name, test in result.comparison.tests.items()}


def _evaluate_systems(
    scores_by_name: Mapping[str, StrPath | Values],
    key: StrPath | Values | None,
    columns: Mapping[str, Values],
    options: EvaluationKeywords,
) -> list[EvaluationResult]:
    """Values in memory go through temporary lists, so that they are joined and checked exactly as files are."""
    arguments = {**scores_by_name, "key": key, **{f"columns[{name!r}]": values for name, values in columns.items()}}
    _check_arrays(arguments)
    if columns and (key is None or _is_path(key)):
        raise DataError("columns needs a key in memory; a key file holds its own columns")
    with tempfile.TemporaryDirectory() as directory:
        prefix = directory + os.sep
        try:
            key_path = None if key is None else _get_list_path(key, prefix + "key", "label", columns)
            paths = [_get_list_path(scores, prefix + name, "score", {}) for name, scores in scores_by_name.items()]
            results = evaluate_files(paths, EvaluationRequest.from_keywords(key_path, options))
        except DataError as error:
            raise DataError(str(error).replace(prefix, "")) from None
    return [replace(result, scores_path=result.scores_path.removeprefix(prefix)) for result in results]


def _is_path(argument: object) -> bool:
    return isinstance(argument, str | os.PathLike)


def _check_arrays(arguments: Mapping[str, object]) -> None:
    """Arrays have no ids, so raise `DataError` unless all of `arguments`, or none, are arrays of one length."""
    shapes = {
        name: np.asarray(argument).shape
        for name, argument in arguments.items()
        if not (argument is None or _is_path(argument) or isinstance(argument, _ValuesById))
    }
    if shapes and len(shapes) < len(arguments):
        other_names = ", ".join(name for name in arguments if name not in shapes)
        raise DataError(f"{next(iter(shapes))} is an array, which has no ids; give an array as {other_names} too")
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        description = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise DataError(f"the arrays have the shapes {description}; each must be (trial_count,)")


def _list_items(values: Values) -> list[tuple[Hashable, object]]:
    return list(values.items() if isinstance(values, _ValuesById) else enumerate(np.asarray(values).tolist()))


def _get_list_path(argument: StrPath | Values, path: str, column_name: str, columns: Mapping[str, Values]) -> StrPath:
    """Return `argument` if it is a path. Otherwise write it to `path` as `column_name`, beside `columns`."""
    if isinstance(argument, str | os.PathLike):
        return argument
    items = _list_items(argument)
    if not items:
        raise DataError(f"{path}: is empty")
    if column_name == "score":
        items = [(trial_id, _convert_score(value, trial_id, path)) for trial_id, value in items]
    has_trial_ids = isinstance(items[0][0], tuple)
    values_by_column = {name: dict(_list_items(values)) for name, values in columns.items()}
    with create_text_file(path) as stream:
        stream.write(_format_line([*(["speaker", "utt"] if has_trial_ids else ["utt"]), column_name, *columns]))
        for trial_id, value in items:
            cells = [*trial_id, value] if isinstance(trial_id, tuple) else [trial_id, value]
            for name, values_by_id in values_by_column.items():
                if trial_id not in values_by_id:
                    raise DataError(f"columns[{name!r}]: has no value for {trial_id!r}")
                cells.append(EMPTY_CELL if values_by_id[trial_id] is None else values_by_id[trial_id])
            stream.write(_format_line(cells))
    return path


def _convert_score(value: object, trial_id: Hashable, path: str) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise DataError(f"{path}[{trial_id!r}] is {value!r}; each score must be one number") from None


def _format_line(cells: Sequence[object]) -> str:
    return TAB.join(quote_cell(str(cell)) for cell in cells) + "\n"
