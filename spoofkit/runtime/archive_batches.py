"""Dividing an archive's rows for passes over all frames. The division depends on neither row order nor job count."""

from collections.abc import Iterator, Sequence

import numpy as np

from spoofkit.arrays import FeatureMatrix
from spoofkit.batching import batch_by_cost
from spoofkit.io.archive import Archive, ArchiveReference, Span

_TARGET_BATCH_COUNT = 16
_MIN_BLOCK_ROWS = 8192
_MAX_BLOCK_ROWS = 65536
_MAX_BATCH_COUNT = 1024  # each batch costs the transfer of a model and of its statistics
_SAMPLE_RUN_ROWS = 16  # consecutive rows per read when sampling


def split_frame_batches(archive: Archive, utterance_ids: Sequence[str]) -> list[list[Span]]:
    """Return batches of spans that cover the rows of the sorted `utterance_ids`. Long utterances are split."""
    utterance_spans = [archive.spans[utterance_id] for utterance_id in utterance_ids]
    row_count = sum(stop - start for start, stop in utterance_spans)
    block_rows = min(max(row_count // _TARGET_BATCH_COUNT, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
    spans = [
        (first_row, min(first_row + block_rows, stop))
        for start, stop in utterance_spans
        for first_row in range(start, stop, block_rows)
    ]
    batch_rows = max(block_rows, row_count // _MAX_BATCH_COUNT)
    return batch_by_cost(spans, (stop - start for start, stop in spans), batch_rows)


def read_row_blocks(archive: ArchiveReference, spans: Sequence[Span]) -> Iterator[FeatureMatrix]:
    """Yield the rows of `spans` in blocks of bounded size, each of shape (row_count, dimension)."""
    return map(archive.read_rows, batch_by_cost(spans, (stop - start for start, stop in spans), _MAX_BLOCK_ROWS))


def sample_spans(
    archive: Archive, utterance_ids: Sequence[str], max_row_count: int, rng: np.random.Generator
) -> list[Span]:
    """Return up to `max_row_count` rows of the sorted `utterance_ids`: a short random run from each equal stratum."""
    spans = [archive.spans[utterance_id] for utterance_id in utterance_ids]
    starts, stops = np.array(spans).T
    cumulative_counts = np.cumsum(stops - starts)
    if cumulative_counts[-1] <= max_row_count:
        return spans
    # A position counts rows through the selected utterances only; it is then mapped to a row of the archive.
    stratum_edges = np.linspace(0, cumulative_counts[-1], max_row_count // _SAMPLE_RUN_ROWS + 1).astype(np.int64)
    run_starts = rng.integers(stratum_edges[:-1], stratum_edges[1:] - _SAMPLE_RUN_ROWS + 1)
    positions = (run_starts[:, None] + np.arange(_SAMPLE_RUN_ROWS)).ravel()
    utterance_indices = np.searchsorted(cumulative_counts, positions, "right")
    rows = stops[utterance_indices] - (cumulative_counts[utterance_indices] - positions)
    run_ends = np.flatnonzero(np.diff(rows) != 1)
    first_rows = rows[np.append(0, run_ends + 1)]
    last_rows = rows[np.append(run_ends, -1)]
    return list(zip(first_rows.tolist(), (last_rows + 1).tolist(), strict=True))
