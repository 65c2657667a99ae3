"""Screening many files: a row for each, as soon as it is known, reusing the rows of an earlier run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.io.file_types import compute_sha256
from spoofkit.plugins import list_plugin_paths
from spoofkit.runtime.executors import WorkerLostError
from spoofkit.runtime.job import Job
from spoofkit.runtime.resume_cache import compute_digest
from spoofkit.verdicts.check_recordings import CheckTask
from spoofkit.verdicts.finding_status import FindingStatus
from spoofkit.verdicts.findings import UNREADABLE
from spoofkit.verdicts.screening_file import ResultsFile, RowKey, StoredRows
from spoofkit.verdicts.screening_formats import Row
from spoofkit.verdicts.screening_inputs import ScreenedItem
from spoofkit.verdicts.text_report import format_summary

_FILES_PER_HASH_BATCH = 64


class ScreeningResult(NamedTuple):
    """The `rows` of one item, one per channel, and whether they came from an earlier run (`is_reused`)."""

    rows: list[Row]
    is_reused: bool


def screen_items(
    items: Sequence[ScreenedItem], check_task: CheckTask, job: Job, results_file: ResultsFile | None
) -> Iterator[ScreeningResult]:
    """Yield the result of each of `items`, in order.

    Parameters
    ----------
    items : sequence of ScreenedItem
        The files and utterances.
    check_task : CheckTask
        The system and the audio options.
    job : Job
        Where the work runs.
    results_file : ResultsFile, optional
        Supplies the rows to reuse, and receives each result before it is yielded.
    """
    task = _ScreeningTask(check_task, tuple(map(compute_sha256, list_plugin_paths())))
    reusable_sha256s = _find_reusable_items(items, task, job, results_file.stored_rows) if results_file else {}
    batches = [(item,) for index, item in enumerate(items) if index not in reusable_sha256s]
    new_rows = job.workers.map(task.screen_batch, batches, "checking", task.report_lost_worker)
    for index, item in enumerate(items):
        key = _get_row_key(item)
        is_reused = index in reusable_sha256s
        if results_file and is_reused:
            settings = task.compute_settings(item)
            rows = results_file.stored_rows.find_reusable_rows(key, reusable_sha256s[index], settings)
        else:
            rows = next(new_rows)
        identity: dict[str, object] = {"id": item.utterance.id, "file": item.utterance.source, "current": True}
        rows = [row.replace_values(identity) for row in rows]
        if results_file:
            results_file.write_rows(key, rows, is_reused)
        yield ScreeningResult(rows, is_reused)
    next(new_rows, None)  # closes the progress bar


@dataclass(frozen=True)
class _ScreeningTask:
    """The work of a worker."""

    check_task: CheckTask
    plugin_sha256s: tuple[str, ...]

    def compute_settings(self, item: ScreenedItem) -> str:
        """Return a digest of all that the rows of `item` depend on besides its content. It covers the version."""
        system_settings = (self.check_task.system_sha256, self.plugin_sha256s, self.check_task.audio_options.channel)
        return compute_digest((system_settings, item.utterance.start, item.utterance.end, item.is_audio, item.lineage))

    def screen_batch(self, batch: tuple[ScreenedItem]) -> list[Row]:
        """Return the rows of the one item in `batch`."""
        [item] = batch
        self.check_task.load_system_file()  # an error of the system must end the run
        sha256 = None
        try:
            if not item.utterance.is_pipe:
                sha256 = _hash_regular_file(item.utterance.source)  # first, so a file that grows is checked again
            if not item.is_audio:
                return self._create_rows(item, sha256, [_describe_non_audio()])
            findings = self.check_task.check_utterance(item.utterance, item.lineage)
        except DataError as error:
            return self._create_rows(item, sha256, [_describe_unreadable(str(error))])
        except OSError as error:
            return self._create_rows(item, sha256, [_describe_unreadable(error.strerror or str(error))])
        contents = [finding.to_dict() | {"summary": format_summary(finding)} for finding in findings]
        return self._create_rows(item, sha256, contents)

    def report_lost_worker(self, batch: tuple[ScreenedItem], _error: WorkerLostError) -> list[Row]:
        """Return the row of an item whose worker dies on every attempt."""
        [item] = batch
        [sha256] = _hash_files([item.utterance.source])
        content = _describe_unreadable("its worker keeps dying, perhaps for lack of memory")
        return self._create_rows(item, sha256, [content])

    def _create_rows(self, item: ScreenedItem, sha256: str | None, contents: Sequence[dict[str, object]]) -> list[Row]:
        identity = {"id": item.utterance.id, "file": item.utterance.source}
        provenance = {
            "sha256": sha256,
            "system_sha256": self.check_task.system_sha256,
            "row_count": len(contents),
            "settings": self.compute_settings(item),
        }
        return [Row({**identity, **content, **provenance}) for content in contents]


def _describe_non_audio() -> dict[str, object]:
    return {"status": FindingStatus.NOT_AUDIO, "verdict": None, "summary": "Skipped: it is not audio or video."}


def _describe_unreadable(reason: str) -> dict[str, object]:
    return {"status": FindingStatus.UNREADABLE, "verdict": UNREADABLE, "summary": f"Skipped: {reason}."}


def _get_row_key(item: ScreenedItem) -> RowKey:
    return item.utterance.source, item.utterance.id


def _hash_regular_file(path: str) -> str:
    if os.path.isdir(path):
        raise DataError("it is a directory that cannot be listed")
    if os.path.exists(path) and not os.path.isfile(path):  # opening a named pipe would block
        raise DataError("it is not a regular file")
    return compute_sha256(path)


def _hash_files(paths: Sequence[str]) -> list[str | None]:
    """Return the SHA-256 of each of `paths`, or None for one that cannot be read."""
    sha256s: list[str | None] = []
    for path in paths:
        try:
            sha256s.append(_hash_regular_file(path))
        except DataError, OSError:
            sha256s.append(None)
    return sha256s


def _find_reusable_items(
    items: Sequence[ScreenedItem], task: _ScreeningTask, job: Job, stored_rows: StoredRows
) -> dict[int, str]:
    """Return the SHA-256 of each item whose stored rows are valid, by its index in `items`."""
    if not stored_rows:
        return {}
    paths = list(dict.fromkeys(item.utterance.source for item in items if not item.utterance.is_pipe))
    batches = list(batched(paths, _FILES_PER_HASH_BATCH, strict=False))
    sha256s = dict(zip(paths, chain.from_iterable(job.workers.map(_hash_files, batches, "hashing")), strict=True))
    listed_keys = set(map(_get_row_key, items))
    reusable_sha256s = {}
    for index, item in enumerate(items):
        key = _get_row_key(item)
        sha256 = sha256s.get(item.utterance.source)
        if sha256:
            stored_rows.adopt_renamed_rows(key, sha256, listed_keys)
            if stored_rows.find_reusable_rows(key, sha256, task.compute_settings(item)):
                reusable_sha256s[index] = sha256
    return reusable_sha256s
