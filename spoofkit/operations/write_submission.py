"""Writing scores in the file format of a challenge's scorer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spoofkit.errors import DataError
from spoofkit.io.atomic import StrPath, create_text_file
from spoofkit.io.columns import Column
from spoofkit.io.tokeniser import EMPTY_CELL, TAB, WHITESPACE
from spoofkit.io.trials import Trials, join_scores, match_rows, read_key, read_scores, read_trial_list
from spoofkit.labels import POSITIVE
from spoofkit.operations.trial_selection import get_subsystem_scores
from spoofkit.runtime.output_formats import read_head
from spoofkit.runtime.outputs import OutputType, open_output

# A score has a decimal point or an exponent, and a key has no such field at either end of a line.
_SCORE = rb"-?\d+(\.\d+|(\.\d+)?e[-+]\d+)"
_FIRST_LINE = re.compile(
    rb"(filename\tcm-score|spk\tfilename\tcm-score.*|%b \S+ \S+|(\S+ ){1,3}%b)\n" % (_SCORE, _SCORE)
)
SUBMISSION = OutputType(
    "a file that `write-submission` wrote",
    lambda path: _FIRST_LINE.match(read_head(path)) is not None,
    command_name="write-submission",
)


@dataclass(frozen=True)
class SubmissionFormat:
    """The `columns` of a file, by their ASVspoof 5 headings. With `has_header`, they are tab-separated under one."""

    columns: Sequence[str]
    has_header: bool = False


SUBMISSION_FORMATS = {
    "asvspoof2019": SubmissionFormat(("filename", "attack", "cm-label", "cm-score")),
    "asvspoof2021": SubmissionFormat(("filename", "cm-score")),
    "asvspoof5-track1": SubmissionFormat(("filename", "cm-score"), has_header=True),
    "asvspoof5-track2": SubmissionFormat(("spk", "filename", "cm-score", "asv-score", "sasv-score"), has_header=True),
    "voxsrc": SubmissionFormat(("asv-score", "spk", "filename")),
}


def write_submission(
    submission_format: SubmissionFormat,
    scores_path: StrPath,
    output_path: StrPath,
    key_path: StrPath | None = None,
    subsystem_paths: tuple[StrPath, StrPath] | None = None,
) -> None:
    """Write the scores at full precision.

    Parameters
    ----------
    submission_format : SubmissionFormat
        One of `SUBMISSION_FORMATS`.
    scores_path, output_path : path-like
        The system's scores, and the file to write.
    key_path : path-like, optional
        The key, or a trial list. It gives the rows, their order and their ids, and each must have a score.
    subsystem_paths : tuple of path-like, optional
        For ASVspoof 5 track 2, the scores of a tandem's countermeasure and of its speaker verifier.
    """
    headings = submission_format.columns
    is_paired = "spk" in headings
    with open_output(output_path, SUBMISSION, [scores_path, key_path, *(subsystem_paths or ())]) as output:
        trials = read_scores(scores_path, is_paired)
        if is_paired and not trials.paired:
            raise DataError(f"{scores_path}: names utterances, and this format needs `enrol test score` lines")
        if key_path:
            trials = join_scores(read_trial_list(key_path) if is_paired else read_key(key_path), trials)
        if trials.paired and not is_paired and len(trials.get_column("utt").names) < len(trials):
            raise DataError(f"{trials.path}: names verification trials, and this format needs one score per utterance")
        if "sasv-score" in headings and subsystem_paths:
            for name, path in zip(("cm_score", "asv_score"), subsystem_paths, strict=True):
                subsystem = read_scores(path, paired=name == "asv_score")
                rows = match_rows(trials, subsystem, allow_extra_rows=True)
                trials.scores[name] = get_subsystem_scores(subsystem, name)[rows]
        columns = [_format_column(trials, heading, is_tandem="sasv-score" in headings) for heading in headings]
        separator = TAB if submission_format.has_header else WHITESPACE
        with create_text_file(output.path) as stream:
            if submission_format.has_header:
                stream.write(separator.join(headings) + "\n")
            stream.writelines(separator.join(cells) + "\n" for cells in zip(*columns, strict=True))


def _format_column(trials: Trials, heading: str, is_tandem: bool) -> Iterable[str]:
    match heading:
        case "spk" | "filename":
            return _list_words(trials, trials.get_column("speaker" if heading == "spk" else "utt"))
        case "attack":
            return (
                _list_words(trials, trials.columns["attack"])
                if "attack" in trials.columns
                else [EMPTY_CELL] * len(trials)
            )
        case "cm-label":
            if trials.classes is None:
                raise DataError(f"{trials.path}: carries no labels, which this format holds; give them with --key")
            return ("bonafide" if class_index == POSITIVE else "spoof" for class_index in trials.classes.tolist())
    name = "score" if heading == "sasv-score" else heading.replace("-", "_")
    if is_tandem and name not in trials.scores:
        return [EMPTY_CELL] * len(trials)
    return map(repr, get_subsystem_scores(trials, name).tolist())


def _list_words(trials: Trials, column: Column) -> list[str]:
    for name in column.list_distinct():
        if len(name.split()) != 1:
            raise DataError(f"{trials.path}: {name!r} holds white space, which the scorer cannot read; rename it")
    return column.list_texts()
