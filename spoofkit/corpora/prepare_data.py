"""Converting a corpus to data directories."""

from collections.abc import Mapping
from pathlib import Path

from spoofkit.corpora.base import SINGLE_PART, Corpus
from spoofkit.corpora.corpus_files import report_unlisted_audio
from spoofkit.corpora.part_writer import PartSummary, write_parts
from spoofkit.errors import DataError, format_truncated_list
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.audio_listing import list_audio_files
from spoofkit.io.datadir import is_data_directory


def prepare_data(
    corpus: Corpus, source_path: Path, option_values: Mapping[str, str], output_directory: Path
) -> list[PartSummary]:
    """Read `corpus` and write a data directory for each of its parts.

    Parameters
    ----------
    corpus : Corpus
        The layout to read.
    source_path : Path
        Where the corpus is.
    option_values : mapping of str to str
        The values of the corpus's options, by flag.
    output_directory : Path
        The parent of the parts, or the data directory itself for a corpus with a single part.
    """
    if str(source_path) == STANDARD_STREAM:
        raise DataError("-: a data directory cannot refer to standard input; save the audio to a file first")
    root_path = corpus.find_root(source_path)
    parts = corpus.read_parts(root_path, option_values)
    if SINGLE_PART not in parts and is_data_directory(output_directory):
        raise DataError(
            f"{output_directory}: is a data directory, which would be mistaken for the union of the parts "
            f"{format_truncated_list(list(parts))}; delete it, or choose another output directory"
        )
    if root_path.is_dir() and not corpus.reports_unused_audio:
        report_unlisted_audio(root_path, list_audio_files(root_path).audio_paths.values(), parts.values())
    input_paths = [option_values.get(option.flag) for option in corpus.options if option.is_input_path]
    input_paths += [path for data in parts.values() for path in data.lists]
    return write_parts(parts, source_path, output_directory, input_paths)
