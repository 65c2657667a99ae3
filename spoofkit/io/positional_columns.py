"""Roles of the columns of a key, score file or trial list that has no header."""

from collections.abc import Sequence

from spoofkit.errors import DataError
from spoofkit.io.column_profiles import ColumnProfile, find_chosen_column, select_only_column
from spoofkit.io.column_roles import VERIFICATION_FLAG_LABELS, ColumnRoles, ListRequest, ListType, find_chosen_label

_CHALLENGE_LAYOUTS = (
    # ASVspoof 2015; ASVspoof 2019 LA verification trials
    ("speaker", "utt", "attack", "label"),
    # ASVspoof 2019; ASVspoof 5 track 2
    ("speaker", "utt", "environment", "attack", "label"),
    # ASVspoof 2021 PA, stage 1
    ("speaker", "utt", "", "", "label", "trim", "subset"),
    # ASVspoof 2021 LA; 2021 DF, stage 1
    ("speaker", "utt", "codec", "transmission", "attack", "label", "trim", "subset"),
    # ASVspoof 5 track 1
    ("speaker", "utt", "gender", "codec", "codec_quality", "", "attack_tag", "attack", "label", ""),
    # ASVspoof 2021 PA
    (
        *("speaker", "utt", "asv_room", "asv_microphone", "asv_distance", "attacker_room", "attacker_microphone"),
        *("replay_device", "talker_distance", "label", "trim", "subset"),
    ),
    # ASVspoof 2021 DF
    (
        *("speaker", "utt", "compression", "source", "attack", "label", "trim", "subset"),
        *("vocoder", "task", "team", "gender_pair", "language"),
    ),
)
_LAYOUT_BY_SHAPE = {(len(names), names.index("label")): names for names in _CHALLENGE_LAYOUTS}
_LCNN_NAMES = ("", "utt", "", "score")  # The LFCC-LCNN baseline prints `Output, utt, placeholder, score`.
_CHANNEL_SIDES = {"a", "b"}  # NIST's lists name the side of a telephone call.
_GENDERS = {"F", "M"}
_MIN_ROWS_FOR_UNIQUENESS = 10  # In fewer rows, an attack column may have no repeats by chance.


def assign_positional_roles(columns: Sequence[ColumnProfile], request: ListRequest) -> ColumnRoles | None:
    """Return the roles of the non-empty `columns`, or None if they fit no layout of the type in `request`."""
    roles = ColumnRoles()
    if len(columns) < 2:
        return None
    if request.list_type is ListType.SCORES:
        if len(columns) == len(_LCNN_NAMES) and set(columns[0].cells) == {"Output"}:
            roles.assign_names(columns, _LCNN_NAMES)
            return roles
        score_column = _find_score_column(columns, request)
        if score_column is None:
            return None
        roles.names[score_column.index] = "score"
        if score_column is not columns[0]:  # The ids precede the score, so a later number is another measurement.
            later_columns = columns[columns.index(score_column) + 1 :]
            roles.names |= {column.index: "" for column in later_columns if column.is_numeric and not column.is_flag}
    remaining_columns = roles.list_unassigned(columns)
    if not remaining_columns:
        return None
    try:
        label_column = _find_label_column(remaining_columns, request)
    except DataError as error:
        label_column = None
        roles.label_error = str(error)
    if label_column is None:
        names = _name_unlabelled_columns(remaining_columns, request, roles.label_error is not None)
    else:
        names = _name_labelled_columns(remaining_columns, label_column, request)
    if names is None:
        return None
    roles.assign_names(remaining_columns[: len(names)], names)
    if label_column and label_column.is_flag and "speaker" in names and len(remaining_columns) == 3:
        roles.names_trials = True
        is_voxceleb = label_column is columns[0]
        is_speechbrain = label_column is columns[2] and request.list_type is ListType.SCORES
        roles.flag_labels = VERIFICATION_FLAG_LABELS if is_voxceleb or is_speechbrain else None
    return roles


def _find_score_column(columns: Sequence[ColumnProfile], request: ListRequest) -> ColumnProfile | None:
    """Return the score column. An integer before the score can be an id, but no other number can."""
    if request.choices.score_column is not None:
        return find_chosen_column(columns, request.choices.score_column, "--score-column")
    numeric_columns = [column for column in columns if column.is_numeric]
    if not numeric_columns:
        return None
    if len(columns) == 2:
        return numeric_columns[-1]
    float_columns = [column for column in numeric_columns if column.is_float]
    if not float_columns:
        is_voxceleb_key = columns[0].is_flag and not columns[-1].is_numeric
        is_challenge_key = any(
            (len(columns), column.index) in _LAYOUT_BY_SHAPE for column in columns if column.is_label
        )
        has_only_ids = numeric_columns[-1].index < 2 and columns[-1].is_label
        is_key = is_voxceleb_key or has_only_ids or (is_challenge_key and not columns[-1].is_numeric)
        return None if is_key else numeric_columns[-1]
    later_integer_columns = [
        column
        for column in numeric_columns
        if float_columns[0] is not columns[0] and column.index > float_columns[0].index
        if not column.is_float and not column.is_flag
    ]
    return select_only_column([*float_columns, *later_integer_columns], "score")


def _find_label_column(columns: Sequence[ColumnProfile], request: ListRequest) -> ColumnProfile | None:
    """Return the label column. The reader compares it with any other column of label words."""
    chosen_column = find_chosen_label(columns, request.choices)
    if chosen_column is not None:
        return chosen_column
    if len(columns) == 1:  # Without repeats, `real` and `fake` are the ids of two files.
        could_be_ids = columns[0].is_unique and not columns[0].has_speaker_labels
        return columns[0] if columns[0].is_label and not could_be_ids else None
    if len(columns) == 2 and request.list_type is ListType.KEY and columns[1].label_fraction == 1:
        return columns[1]  # The ids may be label words too.

    def rank_column(column: ColumnProfile) -> tuple[float, bool, bool, bool]:
        """An attack column also says `bonafide`, so the fraction of label words ranks first."""
        position = columns.index(column)
        is_challenge_layout = (len(columns), position) in _LAYOUT_BY_SHAPE
        return column.label_fraction, column.has_speaker_labels, is_challenge_layout, position > 0

    best_column = max(columns, key=rank_column)
    if best_column.is_label:
        return best_column
    flag_columns = [column for column in columns if column.is_flag]
    could_be_two_ids = len(columns) == 2 and (request.paired or columns[0].is_flag or not columns[0].is_unique)
    if request.list_type is not ListType.KEY and could_be_two_ids:
        return None
    if len(columns) == 3 and columns[0].is_flag:  # This is VoxCeleb's layout.
        return columns[0]
    if request.list_type is ListType.KEY and len(columns) > 2 and flag_columns:
        return select_only_column(flag_columns, "label")
    if flag_columns:
        return flag_columns[-1]
    return best_column if request.list_type is ListType.KEY and best_column.label_fraction > 0 else None


def _name_unlabelled_columns(
    columns: Sequence[ColumnProfile], request: ListRequest, has_label_error: bool
) -> Sequence[str] | None:
    if has_label_error:
        return ["speaker", "utt"] if request.paired and len(columns) > 1 else ["utt"]
    if request.list_type is ListType.KEY:
        return None
    id_columns = [column for column in columns if not column.is_float or column is columns[0]]
    if len(id_columns) == 3 and _is_channel_side(columns[2]):
        return ["speaker", "utt", "side"]
    if len(id_columns) == 1:
        return None if request.list_type is ListType.TRIALS else ["utt"]
    return ["speaker", "utt"] if id_columns == list(columns[:2]) else None


def _name_labelled_columns(
    columns: Sequence[ColumnProfile], label_column: ColumnProfile, request: ListRequest
) -> Sequence[str] | None:
    """Return the names of the leading `columns`, among which is `label_column`."""
    position = columns.index(label_column)
    is_key = request.list_type is not ListType.SCORES
    match len(columns), position:
        case 1, 0:
            return ["label"]
        case 2, 0:
            return ["label", "utt"]
        case 3, 0:
            return ["label", *_name_column_pair(columns[1], columns[2], label_column)]
        case 2, 1 if not is_key and columns[0].has_bonafide_source and _is_source(columns[0], label_column):
            return ["attack", "label"]
        case column_count, 1 if is_key or column_count <= 3:
            has_attack = column_count > 2 and not columns[2].is_float
            return ["utt", "label", "attack"] if has_attack else ["utt", "label"]
        case 3, 2:
            return [*_name_column_pair(columns[0], columns[1], label_column), "label"]
        case shape if shape in _LAYOUT_BY_SHAPE:
            return _refine_challenge_layout(columns, _LAYOUT_BY_SHAPE[shape])
    return _name_unknown_layout(columns, label_column)


def _is_source(column: ColumnProfile, label_column: ColumnProfile) -> bool:
    """Return whether `column` holds attack names, as in ASVspoof 2019's ASV scores, rather than ids."""
    return label_column.has_speaker_labels or not column.is_unique


def _name_column_pair(first: ColumnProfile, second: ColumnProfile, label_column: ColumnProfile) -> Sequence[str]:
    """Return the names of the two columns beside a label: a speaker and an utterance, or an utterance and an attack."""
    is_first_repetitive = 2 * first.distinct_count <= len(first.cells)
    if second.is_float and not first.is_float and not is_first_repetitive:
        return ["utt", ""]
    if label_column.has_speaker_labels:
        has_no_ids = second.has_bonafide_source and second.label_fraction > 0 and not second.is_unique
        return ["speaker", "attack"] if has_no_ids and not first.is_unique else ["speaker", "utt"]
    if label_column.is_flag:
        is_attack = first.is_unique and second.has_bonafide_source
        is_attack |= first.is_unique and label_column.index > 0 and 2 * second.distinct_count < first.distinct_count
    elif first.distinct_count == second.distinct_count:
        is_attack = second.has_bonafide_source or len(first.cells) < _MIN_ROWS_FOR_UNIQUENESS
    else:
        is_attack = first.distinct_count > second.distinct_count
    return ["utt", "attack"] if is_attack else ["speaker", "utt"]


def _refine_challenge_layout(columns: Sequence[ColumnProfile], names: Sequence[str]) -> Sequence[str]:
    """Return `names` with the third column renamed where its values identify another layout of the same shape."""
    third_name = names[2]
    if third_name == "environment" and _GENDERS.issuperset(columns[2].cells):
        third_name = "gender"
    elif third_name == "attack" and _is_channel_side(columns[2]) and columns[-1].has_speaker_labels:
        third_name = "side"
    return [*names[:2], third_name, *names[3:]]


def _is_channel_side(column: ColumnProfile) -> bool:
    return _CHANNEL_SIDES.issuperset(cell.lower() for cell in column.cells)


def _name_unknown_layout(columns: Sequence[ColumnProfile], label_column: ColumnProfile) -> Sequence[str] | None:
    """Return names for the label and the ids alone, if only one choice of ids is plausible."""
    names = ["label" if column is label_column else "" for column in columns]
    text_columns = [column for column in columns if column is not label_column and not column.is_float]
    if label_column.has_speaker_labels:
        id_columns = text_columns[:2]
        id_names = ["speaker", "utt"]
    else:
        id_columns = [column for column in text_columns if column.is_unique]
        id_names = ["utt"]
    if len(id_columns) != len(id_names):
        return None
    for column, name in zip(id_columns, id_names, strict=True):
        names[columns.index(column)] = name
    return names
