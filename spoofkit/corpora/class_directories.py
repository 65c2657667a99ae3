"""A user's corpus with one directory of real recordings and one of fakes."""

import logging
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import SINGLE_PART, Corpus, CorpusOption
from spoofkit.corpora.directory_layout import (
    KIND,
    SPEAKER,
    DirectoryNames,
    infer_fake_speakers,
    infer_real_speakers,
    select_level,
)
from spoofkit.corpora.speaker_names import remove_unknown_speakers, unify_spellings
from spoofkit.errors import DataError, format_count, format_truncated_list, prefix_errors
from spoofkit.io.datadir import DataDir, read_audio_set
from spoofkit.io.file_types import strip_audio_extension
from spoofkit.io.provenance import LINEAGE_COLUMN, normalise_speaker
from spoofkit.io.speaker_lists import read_speakers
from spoofkit.labels import LABELS, POSITIVE, SPOOF, normalise_label

log = logging.getLogger(__name__)

_CLASS_BY_LABEL = {"real": POSITIVE, "fake": SPOOF}
_MAX_INFERRED_KINDS = 100  # More directories than this are sessions or the like, and not kinds of fake.


class ClassDirectories(Corpus):
    """The directories `real` and `fake`. An utterance id is the label, a slash, and the path in that directory."""

    name = "own"
    summary = "SRC contains the directories `real` and `fake`. Writes DIR."
    options = (
        CorpusOption("--fake", "DIR", "The directory of fakes; SRC is then that of real speech.", is_input_path=True),
        CorpusOption(
            "--speakers",
            "UTT2SPK",
            "A list of `file speaker` lines.  [default: the subdirectories]",
            is_input_path=True,
        ),
        CorpusOption(
            "--real-layout",
            "LEVELS",
            "What the subdirectories of real speech name: speaker, other/speaker or other.  [default: inferred]",
        ),
        CorpusOption(
            "--fake-layout",
            "LEVELS",
            "What the subdirectories of fakes name: speaker, kind, kind/speaker or speaker/kind.  [default: inferred]",
        ),
    )

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        directories = _find_class_directories(root_path, option_values.get("--fake"))
        class_sets = {label: _read_class(label, directory) for label, directory in directories.items()}
        real = class_sets["real"]
        fake = class_sets["fake"]
        columns = {name: real.columns[name] | fake.columns[name] for name in real.columns}
        lists = [*map(str, directories.values()), *real.lists, *fake.lists]
        data = DataDir(real.utterances + fake.utterances, {"label": columns["label"]}, lists)
        if columns[LINEAGE_COLUMN]:
            data.columns[LINEAGE_COLUMN] = columns[LINEAGE_COLUMN]

        fake_names = _list_directory_names(fake)
        if "--speakers" in option_values:
            speaker_ids = columns["spk"] | _read_speaker_list(option_values["--speakers"], data.list_ids())
        else:
            with prefix_errors(directories["fake"]):
                speaker_ids = _assign_speakers(real, fake, option_values)
        unknown_count = len(data.utterances) - len(speaker_ids)
        if unknown_count:
            log.warning(
                "%s have no known speaker, so a speaker may be in both training and test data and bias the results; "
                "use a subdirectory per speaker, or give --speakers, --real-layout or --fake-layout",
                format_count(unknown_count, "recording"),
            )
        data.columns["spk"] = unify_spellings(speaker_ids)
        kinds = _assign_kinds(fake_names, speaker_ids, option_values.get("--fake-layout"))
        if kinds:
            data.columns["attack"] = dict.fromkeys(data.list_ids(), "-") | kinds
        data.utterances.sort()
        return {SINGLE_PART: data}


def _find_class_directories(root_path: Path, fake_path: str | None) -> dict[str, Path]:
    if fake_path:
        directories = {"real": root_path, "fake": Path(fake_path)}
    else:
        directories = {label: _find_class_directory(root_path, index) for label, index in _CLASS_BY_LABEL.items()}
    real_directory = directories["real"].resolve()
    fake_directory = directories["fake"].resolve()
    if real_directory.is_relative_to(fake_directory) or fake_directory.is_relative_to(real_directory):
        raise DataError(
            f"{directories['real']}, {directories['fake']}: one holds the other, so a file would have both labels; "
            "give two separate directories"
        )
    return directories


def _find_class_directory(root_path: Path, class_index: int) -> Path:
    """Return the one subdirectory whose name is a label of the class, in the singular or the plural."""
    subdirectories = sorted(path for path in root_path.iterdir() if path.is_dir())
    matches = [
        path for path in subdirectories if LABELS.get(normalise_label(path.name).removesuffix("s")) == class_index
    ]
    if len(matches) != 1:
        contents = format_truncated_list([path.name for path in subdirectories]) or "no subdirectories"
        raise DataError(
            f"{root_path}: needs one directory `real` and one directory `fake`, and has {contents}; "
            "rename them, or give --fake"
        )
    return matches[0]


def _read_class(label: str, directory: Path) -> DataDir:
    """Read one class and prefix its ids with `label`. A data directory contributes its speakers and lineage."""
    data = read_audio_set(directory)
    columns = {
        "label": dict.fromkeys(data.list_ids(), label),
        "spk": remove_unknown_speakers(dict(zip(data.list_ids(), data.list_speakers(), strict=True)), data.columns),
        LINEAGE_COLUMN: data.columns.get(LINEAGE_COLUMN, {}),
    }
    prefixed_columns = {
        name: {f"{label}/{utterance_id}": value for utterance_id, value in column.items()}
        for name, column in columns.items()
    }
    utterances = [utterance._replace(id=f"{label}/{utterance.id}") for utterance in data.utterances]
    return DataDir(utterances, prefixed_columns, data.lists)


def _list_directory_names(data: DataDir) -> DirectoryNames:
    """Return the components of each id between the label and the file name."""
    return {utterance_id: utterance_id.split("/")[1:-1] for utterance_id in data.list_ids()}


def _assign_speakers(real: DataDir, fake: DataDir, option_values: Mapping[str, str]) -> dict[str, str]:
    """Take the speakers of each class from its layout option, or else from its utt2spk, or else by inference."""
    real_names = _list_directory_names(real)
    fake_names = _list_directory_names(fake)
    if "--real-layout" in option_values:
        real_speakers = select_level(real_names, option_values["--real-layout"], SPEAKER)
    else:
        real_speakers = real.columns["spk"] or infer_real_speakers(real_names, fake_names)
    if "--fake-layout" in option_values:
        fake_speakers = select_level(fake_names, option_values["--fake-layout"], SPEAKER)
    else:
        fake_speakers = fake.columns["spk"] or infer_fake_speakers(fake_names, real_speakers.values())
    return real_speakers | fake_speakers


def _assign_kinds(fake_names: DirectoryNames, speaker_ids: Mapping[str, str], layout: str | None) -> dict[str, str]:
    """Return the kind of each fake that has one. By default it is the first directory that is not the speaker."""
    if layout:
        return select_level(fake_names, layout, KIND)
    kinds = {}
    for utterance_id, names in fake_names.items():
        speaker_name = normalise_speaker(speaker_ids.get(utterance_id, ""))
        other_names = [name for name in names if normalise_speaker(name) != speaker_name]
        if other_names:
            kinds[utterance_id] = other_names[0]
    return kinds if len(set(kinds.values())) <= _MAX_INFERRED_KINDS else {}


def _read_speaker_list(list_path: str, utterance_ids: Collection[str]) -> dict[str, str]:
    """Return the listed speaker of each utterance. The list may name a file by any trailing part of its path."""
    listed_speakers = {}
    for name, speaker_id in read_speakers(list_path).items():
        path = unicodedata.normalize("NFC", name).replace("\\", "/")
        listed_speakers[path] = speaker_id
        listed_speakers.setdefault(strip_audio_extension(path), speaker_id)
    speaker_ids = {}
    for utterance_id in utterance_ids:
        components = unicodedata.normalize("NFC", utterance_id).split("/")
        suffixes = ["/".join(components[start:]) for start in range(len(components))]
        candidates = [*suffixes, *map(strip_audio_extension, suffixes)]
        matches = [listed_speakers[name] for name in candidates if name in listed_speakers]
        if matches:
            speaker_ids[utterance_id] = matches[0]
    if not speaker_ids:
        example = f"{next(iter(utterance_ids))} alice"
        raise DataError(f"{list_path}: names none of the recordings; give `file speaker` lines, such as `{example}`")
    return speaker_ids
