"""The one-line summaries that several commands print."""

from spoofkit.errors import format_count
from spoofkit.io.archive import ArchiveSummary


def format_archive_summary(summary: ArchiveSummary) -> str:
    """Return the size and the notes of a written archive."""
    size = (
        f"{summary.path}: {format_count(summary.utterance_count, 'utterance')}, "
        f"{format_count(summary.row_count, 'row')} of {summary.dimension} values"
    )
    return "; ".join((size, *summary.notes.format_sentences()))
