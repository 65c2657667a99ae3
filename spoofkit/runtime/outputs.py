"""Opening a command's output: protecting existing files, resuming, and writing the side files."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spoofkit.errors import DataError, format_count
from spoofkit.io.atomic import STANDARD_STREAM, StrPath, check_distinct, create_text_file, protect_content
from spoofkit.io.directory_contents import check_replaceable
from spoofkit.io.output_streams import is_stream
from spoofkit.runtime import output_formats
from spoofkit.runtime.file_states import list_entry_names
from spoofkit.runtime.output_record import find_record_of_copy, write_output_record
from spoofkit.runtime.output_record import read_output_record as read_output_record
from spoofkit.runtime.resume_cache import ResumeCache, open_resume_cache
from spoofkit.runtime.shard_manifest import write_shard_manifest

if TYPE_CHECKING:
    from spoofkit.io.container import Container
    from spoofkit.runtime.job import Job

log = logging.getLogger(__name__)

SKIPPED_LIST_SUFFIX = ".skipped"
_open_output_paths: ContextVar[tuple[str, ...]] = ContextVar("open_output_paths", default=())


@dataclass(frozen=True)
class OutputType:
    """What a command writes, and so which existing file it may replace.

    Attributes
    ----------
    noun : str
        The type's name in messages, such as "a feature archive".
    matches_file : callable
        Tells whether the existing, non-empty file at a path is of this type.
    has_manifest_file : bool
        True if the format cannot hold a shard manifest, which then goes to OUTPUT.shard.
    command_name : str, optional
        For a format that is also the command's input: a file may change only if its record names this command.
    """

    noun: str
    matches_file: Callable[[str], bool]
    has_manifest_file: bool = False
    command_name: str | None = None


def create_archive_output_type(noun: str, matches_archive: Callable[[Container], bool] | None = None) -> OutputType:
    """Return the type, called `noun`, of the archives that satisfy `matches_archive`, or of all archives."""
    return OutputType(noun, partial(output_formats.is_container, ("features",), matches_archive))


def create_model_output_type(*kinds: str) -> OutputType:
    """Return the output type of a command that writes a model of one of `kinds`."""
    return OutputType(f"a model of kind {' or '.join(kinds)}", partial(output_formats.is_container, kinds, None))


def _has_input_key(key: str, archive: Container) -> bool:
    return key in archive.description["input"]


def _is_findings_json(path: str) -> bool:
    is_empty_list = output_formats.read_head(path) == b"[]\n"  # from a directory without audio
    return is_empty_list or output_formats.is_json_with_keys(b"[{", ("id", "verdict"), path)


ARCHIVE = create_archive_output_type("a feature archive")
FRONTEND_ARCHIVE = create_archive_output_type("an archive of a front-end's features", partial(_has_input_key, "type"))
EMBEDDING_ARCHIVE = create_archive_output_type("an archive of embeddings", partial(_has_input_key, "embedding"))
FUSED_ARCHIVE = create_archive_output_type("an archive that `fuse` wrote", partial(_has_input_key, "fusion"))
SCORES = OutputType("a score file", output_formats.is_score_file, has_manifest_file=True)
FUSED_SCORES = OutputType("a score file that `fuse` wrote", output_formats.is_score_file, command_name="fuse")
EVALUATION_JSON = OutputType(
    "the JSON of `eval-metrics`", partial(output_formats.is_json_with_keys, b"[{", ("system", "trials"))
)
AUDIT_JSON = OutputType("the JSON of `audit`", output_formats.is_audit_json, has_manifest_file=True)
FINDINGS_JSON = OutputType("the JSON of `check`", _is_findings_json, has_manifest_file=True)
REPORT_PAGE = OutputType("a page that `report` wrote", partial(output_formats.is_html_page, "report"))
FINDINGS_PAGE = OutputType("a page that `check` wrote", partial(output_formats.is_html_page, "check"))
RESULTS_TABLE = OutputType("a results table", output_formats.is_results_table)
IMAGE = OutputType("a plot that spoofkit wrote", output_formats.is_plot_image)
KALDI_ARK = OutputType("a Kaldi ark file", output_formats.is_kaldi_ark)
KALDI_SCP = OutputType("a Kaldi scp file of features", output_formats.is_kaldi_scp)
NPZ = OutputType("a .npz file", output_formats.is_npz)
DIRECTORY = OutputType("a directory", os.path.isdir)
TRANSFORMED_DIRECTORY = OutputType("the output of a transform", output_formats.is_transformed_directory)
PLOT_DIRECTORY = OutputType("a directory of plots", output_formats.is_plot_directory)


@dataclass
class Output:
    """An output that has passed its checks. The caller writes to `path` with an atomic writer of `spoofkit.io`.

    Attributes
    ----------
    path : str
        Where to write; `-` is standard output.
    resume_cache : ResumeCache
        What an interrupted run of the same command had finished.
    shard_details : dict
        Entries for the caller to add to the shard manifest file.
    record : dict
        JSON entries for the caller to attach to a text output; `read_output_record` returns them.
    """

    path: str
    resume_cache: ResumeCache
    shard_details: dict[str, str] = field(default_factory=dict)
    record: dict[str, object] = field(default_factory=dict)


@contextmanager
def open_output(
    path: StrPath, output_type: OutputType, input_paths: Iterable[StrPath | None], job: Job | None = None
) -> Iterator[Output]:
    """Check an output before any work is done, and complete it when the block ends without an error.

    A command with several outputs nests their blocks, and passes `job` for one of them.

    Parameters
    ----------
    path : path-like
        The output file, directory or stream.
    output_type : OutputType
        What will be written.
    input_paths : iterable of path-like
        Every file that the command reads. None entries are ignored.
    job : Job, optional
        The job that computes the output. It resumes from the output's cache, and its shard manifest and skipped
        utterances are written beside the output.

    Raises
    ------
    DataError
        If writing would replace an input, another open output, or a file of another type.
    """
    path = os.fspath(path)
    open_paths = (*_open_output_paths.get(), path)
    check_distinct(open_paths, ())
    check_distinct([path], input_paths)
    with (
        _check_existing_output(path, output_type),
        _open_output_paths.set(open_paths),
        open_resume_cache(path) as resume_cache,
    ):
        output = Output(path, resume_cache)
        if output_type.command_name:
            output.record["command"] = output_type.command_name
        if job:
            job.state.resume_cache = resume_cache
        yield output
    write_output_record(path, output.record)
    manifest = job.shard_manifest if job and output_type.has_manifest_file else None
    if output_type.has_manifest_file:
        write_shard_manifest(path, manifest | output.shard_details if manifest else None)
    if job:
        report_skipped(job, path)


def _check_existing_output(path: str, output_type: OutputType) -> AbstractContextManager[None]:
    """Raise `DataError` if `path` may not be replaced, and return the context in which to write it."""
    if is_stream(path) or not os.path.exists(path):
        return nullcontext()
    message = f"{path}: exists and is not {output_type.noun}; delete it, or choose another output name"
    if output_type in (DIRECTORY, TRANSFORMED_DIRECTORY, PLOT_DIRECTORY):
        check_replaceable(Path(path))
        if list_entry_names(path) and not output_type.matches_file(path):
            raise DataError(message)
        return nullcontext()
    if os.path.isdir(path):
        raise DataError(f"{path}: is a directory, and this output is {output_type.noun}; name a file as the output")
    if not os.path.getsize(path):
        return nullcontext()
    if not output_type.matches_file(path):
        raise DataError(message)
    if output_type.command_name is None:
        return nullcontext()
    record = read_output_record(path, allow_stale=True) or find_record_of_copy(path) or {}  # stale if it is damaged
    if record.get("command") == output_type.command_name:
        return nullcontext()
    return protect_content(path, message)  # it may be the command's own output, copied without its record


def report_skipped(job: Job, output_path: StrPath = STANDARD_STREAM) -> None:
    """List the utterances that `--skip-bad` skipped in OUTPUT.skipped, or in the log if the output is a stream.

    A run that skips nothing removes the list of an earlier run.
    """
    skipped = job.state.skipped
    skipped_count = format_count(len(skipped), "utterance")
    lines = "".join(f"{utterance_id}\t{reason}\n" for utterance_id, reason in skipped.items())
    list_path = os.path.normpath(output_path) + SKIPPED_LIST_SUFFIX
    if is_stream(output_path) or not os.path.exists(output_path):
        if skipped:
            log.warning("skipped %s:\n%s", skipped_count, lines.rstrip())
    elif skipped and os.path.exists(list_path) and not output_formats.is_skipped_list(list_path):
        log.warning("skipped %s, and %s holds other content:\n%s", skipped_count, list_path, lines.rstrip())
    elif skipped:
        with create_text_file(list_path) as stream:
            stream.write(lines)
        log.warning("skipped %s, listed in %s", skipped_count, list_path)
    elif output_formats.is_skipped_list(list_path):
        os.remove(list_path)
