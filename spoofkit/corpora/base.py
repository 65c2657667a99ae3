"""The interface of a corpus: a directory layout on disk that is converted to data directories."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from spoofkit.io.datadir import DataDir

SINGLE_PART = ""
"""The part name of a corpus that is written to the output directory itself."""


@dataclass(frozen=True)
class CorpusOption:
    """An option of `prepare-data` that takes one value.

    Attributes
    ----------
    flag : str
        The flag with its dashes, such as "--key".
    metavar : str
        The placeholder for the value in the help.
    help : str
        The description in the help.
    is_input_path : bool
        True if the value names a file or directory that the corpus reads.
    """

    flag: str
    metavar: str
    help: str
    is_input_path: bool = False


class Corpus(ABC):
    """A corpus that `prepare-data` reads. A subclass sets `name` and `summary`, and implements `read_parts`.

    Attributes
    ----------
    name : str
        The CORPUS argument that selects the class.
    summary : str
        A sentence for the help that says what SRC holds and what is written.
    options : tuple of CorpusOption
        The options that the corpus accepts.
    reports_unused_audio : bool
        True if `read_parts` itself reports the audio that it omits. Otherwise `prepare-data` counts the audio files
        below the root that are in no part.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    options: ClassVar[tuple[CorpusOption, ...]] = ()
    reports_unused_audio: ClassVar[bool] = False

    def find_root(self, source_path: Path) -> Path:
        """Return the top directory of the corpus. Override this to accept a parent directory as `source_path`."""
        return source_path

    @abstractmethod
    def read_parts(self, root_path: Path, option_values: Mapping[str, str]) -> dict[str, DataDir]:
        """Return the data directories of the corpus, by their names below the output directory.

        Parameters
        ----------
        root_path : Path
            The result of `find_root`.
        option_values : mapping of str to str
            The value of each of `options` that the user gave, by flag.

        Raises
        ------
        DataError
            If the files do not have the layout of the corpus.
        """
