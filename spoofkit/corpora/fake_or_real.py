"""The Fake-or-Real corpus, in any of its four versions."""

from collections.abc import Mapping
from pathlib import Path
from typing import override

from spoofkit.corpora.base import Corpus
from spoofkit.corpora.corpus_files import SourceTree, add_recording
from spoofkit.errors import DataError
from spoofkit.io.datadir import DataDir, read_audio_set

_REMEDY = "unpack one of for-original, for-norm, for-2sec and for-rerec"
_DIRECTORY_NAMES = {"train": "training", "dev": "validation", "eval": "testing"}
_LABELS = {"real": "bonafide", "fake": "spoof"}


class FakeOrReal(Corpus):
    """The directories `{training,validation,testing}/{real,fake}`, without speakers or attacks."""

    name = "fake_or_real"
    summary = "SRC is one version, such as the for-norm directory. Writes DIR/{train,dev,eval}."
    reports_unused_audio = True

    @override
    def find_root(self, source_path: Path) -> Path:
        tree = SourceTree(source_path, _REMEDY)
        class_directories = tree.list_directories(*(f"{name}/fake" for name in _DIRECTORY_NAMES.values()))
        version_directories = sorted({path.parents[1] for path in class_directories})
        if not version_directories:
            raise tree.create_missing_error("training/fake, validation/fake or testing/fake directory")
        if len(version_directories) > 1:
            raise tree.create_ambiguity_error("versions of the corpus", version_directories)
        return version_directories[0]

    @override
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        parts = {}
        for part_name, directory_name in _DIRECTORY_NAMES.items():
            if not (root_path / directory_name).is_dir():
                continue
            data = DataDir([])
            parts[part_name] = data
            for class_name, label in _LABELS.items():
                class_directory = root_path / directory_name / class_name
                if not class_directory.is_dir():
                    raise DataError(f"{class_directory}: is missing; unpack the archive again")
                # File names repeat across sets and classes, so an id includes both.
                for utterance in read_audio_set(class_directory).utterances:
                    add_recording(data, f"{directory_name}/{class_name}/{utterance.id}", utterance.source, label=label)
        return parts
