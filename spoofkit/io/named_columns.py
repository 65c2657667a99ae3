"""Roles of the columns of a key, score file or trial list that has a header."""

from collections.abc import Sequence

from spoofkit.errors import DataError
from spoofkit.io import schemas
from spoofkit.io.column_profiles import ColumnProfile, find_chosen_column, select_only_column
from spoofkit.io.column_roles import (
    COUNTERMEASURE_FLAG_LABELS,
    VERIFICATION_FLAG_LABELS,
    ColumnRoles,
    ListRequest,
    ListType,
    find_chosen_label,
)
from spoofkit.io.headers import find_named_column

_RESERVED_NAMES = ("utt", "speaker", "attack", "label", "score", *schemas.TANDEM_SCORE_NAMES)
_FLAG_COLUMN_NAMES = (*schemas.LABEL_NAMES, "target")  # In a list of trials, 1 in such a column means target.
_ANTIDEEPFAKE_NAMES = ["id", "score", "label"]
_MAX_CONDITION_CHARACTERS = 200  # A column with longer cells, such as a transcript, is not read.


def assign_named_roles(columns: Sequence[ColumnProfile], request: ListRequest) -> ColumnRoles | None:
    """Return the roles of `columns`, or None if one that `request` needs is absent.

    A role goes to the column with a known name, and otherwise to the only column whose content fits. The remaining
    columns keep their header names.
    """
    if _is_antideepfake_output(columns):
        names = {0: "utt", 1: "score" if request.list_type is ListType.SCORES else "", 2: "label"}
        return ColumnRoles(names, COUNTERMEASURE_FLAG_LABELS, has_logit_pairs=True)
    roles = ColumnRoles()
    _assign_by_name(roles, columns, "utt", schemas.UTTERANCE_NAMES)
    roles.names_trials = _assign_by_name(roles, columns, "speaker", schemas.ENROLMENT_NAMES)
    if request.list_type is ListType.SCORES:
        _assign_scores(roles, columns, request)
    try:
        label_column = _assign_label(roles, columns, request)
    except DataError as error:
        label_column = None
        roles.label_error = str(error)
    has_speaker_labels = label_column is not None and label_column.has_speaker_labels
    expects_pairs = request.paired or roles.names_trials or has_speaker_labels
    _assign_speaker(roles, columns, may_be_model=expects_pairs or label_column is None)
    _assign_by_name(roles, columns, "attack", schemas.ATTACK_NAMES)
    _assign_unnamed_ids(roles, columns, expects_pairs)
    has_named_flags = label_column and label_column.is_flag and _find_by_name([label_column], _FLAG_COLUMN_NAMES)
    if has_named_flags and roles.names_trials:
        roles.flag_labels = VERIFICATION_FLAG_LABELS
    if not _is_complete(roles, request.list_type):
        return None
    for column in roles.list_unassigned(columns):
        is_available = column.name not in (*_RESERVED_NAMES, *roles.names.values())
        if is_available and max(map(len, column.cells)) <= _MAX_CONDITION_CHARACTERS:
            roles.names[column.index] = column.name
        elif column.name == "label" and (column.is_label or column.is_flag):
            roles.names[column.index] = "other_label"
    return roles


def _is_antideepfake_output(columns: Sequence[ColumnProfile]) -> bool:
    has_names = [column.name for column in columns] == _ANTIDEEPFAKE_NAMES
    return has_names and all(cell.startswith("[") for cell in columns[1].cells)


def _find_by_name(columns: Sequence[ColumnProfile], aliases: Sequence[str]) -> ColumnProfile | None:
    index = find_named_column([column.name for column in columns], aliases)
    return None if index is None else columns[index]


def _assign_by_name(roles: ColumnRoles, columns: Sequence[ColumnProfile], role: str, aliases: Sequence[str]) -> bool:
    """Give `role`, unless it is assigned, to the column with the first of `aliases`. Return whether one received it."""
    column = _find_by_name(roles.list_unassigned(columns), aliases)
    if column is None or role in roles.names.values():
        return False
    roles.names[column.index] = role
    return True


def _assign_speaker(roles: ColumnRoles, columns: Sequence[ColumnProfile], may_be_model: bool) -> None:
    if may_be_model:
        roles.names_trials |= _assign_by_name(roles, columns, "speaker", schemas.MODEL_NAMES)
    _assign_by_name(roles, columns, "speaker", schemas.TALKER_NAMES)


def _assign_scores(roles: ColumnRoles, columns: Sequence[ColumnProfile], request: ListRequest) -> None:
    if request.choices.score_column is not None:
        roles.names[find_chosen_column(columns, request.choices.score_column, "--score-column").index] = "score"
        return
    numeric_columns = [column for column in roles.list_unassigned(columns) if column.is_numeric]
    named_columns = [column for column in numeric_columns if _find_by_name([column], schemas.SCORE_NAMES)]
    score_column = (
        _find_by_name(numeric_columns, ["sasv_score"])
        or select_only_column(named_columns, "score")
        or _find_by_name(numeric_columns, schemas.TANDEM_SCORE_NAMES)
        or _find_by_name(columns, schemas.SCORE_NAMES)
        or select_only_column(_list_score_candidates(numeric_columns, len(columns)), "score")
    )
    if score_column is not None:
        roles.names[score_column.index] = "score"
        for name in ("cm_score", "asv_score"):
            _assign_by_name(roles, numeric_columns, name, [name])


def _list_score_candidates(numeric_columns: Sequence[ColumnProfile], column_count: int) -> list[ColumnProfile]:
    """Return the columns that could be the score although no name says so."""
    candidates = [
        column
        for column in numeric_columns
        if column.name
        and not schemas.MEASUREMENT_NAME.search(column.name)
        and not _find_by_name([column], (*schemas.LABEL_NAMES, *schemas.SPEAKER_NAMES))
    ]
    return candidates if column_count == 2 else [column for column in candidates if column.is_float]


def _assign_label(roles: ColumnRoles, columns: Sequence[ColumnProfile], request: ListRequest) -> ColumnProfile | None:
    """Assign and return the label column. The reader compares it with any other column of label words."""
    unassigned_columns = roles.list_unassigned(columns)
    candidates = [column for column in unassigned_columns if not schemas.PREDICTION_NAME.search(column.name)]
    if request.choices.label_column is not None:
        label_column = find_chosen_label(unassigned_columns, request.choices)
    else:
        word_columns = [column for column in candidates if column.label_fraction > 0]
        flag_columns = [column for column in candidates if column.is_flag]
        label_column = (
            _find_by_name(word_columns, schemas.LABEL_NAMES)
            or _find_label_by_content(word_columns)
            or _find_by_name(flag_columns, schemas.FLAG_COLUMN_NAMES)
            or find_chosen_label(candidates, request.choices)
            or _find_by_name(candidates, schemas.LABEL_NAMES)
            or select_only_column(flag_columns if request.list_type is ListType.KEY else [], "label")
        )
    if label_column is None:
        prediction_column = next((column for column in unassigned_columns if column.is_label), None)
        if prediction_column is not None:
            raise DataError(
                f"column {prediction_column.title} is named as a prediction, not as the true label; "
                "give a key, or select the column with --label-column"
            )
        return None
    roles.names[label_column.index] = "label"
    if label_column.is_flag:
        roles.flag_labels = schemas.FLAG_LABELS.get(label_column.name)
    return label_column


def _find_label_by_content(word_columns: Sequence[ColumnProfile]) -> ColumnProfile | None:
    candidates = [
        column for column in word_columns if column.is_label and not _find_by_name([column], schemas.SPEAKER_NAMES)
    ]
    return max(candidates, key=lambda column: (column.label_fraction, column.has_speaker_labels), default=None)


def _assign_unnamed_ids(roles: ColumnRoles, columns: Sequence[ColumnProfile], expects_pairs: bool) -> None:
    """Take the ids that the header does not name from the first text columns."""
    text_columns = [
        column for column in roles.list_unassigned(columns) if not column.is_numeric and not column.is_label
    ]
    missing_roles = [role for role in ("speaker", "utt") if role not in roles.names.values()]
    if expects_pairs and len(text_columns) >= len(missing_roles):
        roles.assign_names(text_columns[: len(missing_roles)], missing_roles)
    elif "utt" in missing_roles:
        id_columns = [column for column in text_columns if column.is_unique][:1]
        roles.assign_names(id_columns, ["utt"] * len(id_columns))


def _is_complete(roles: ColumnRoles, list_type: ListType) -> bool:
    names = set(roles.names.values())
    if list_type is ListType.SCORES:
        return "score" in names and not names.isdisjoint(("utt", "label"))
    return "utt" in names and (list_type is ListType.TRIALS or "label" in names or roles.label_error is not None)
