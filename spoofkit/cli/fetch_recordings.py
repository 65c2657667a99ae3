"""The `fetch-recordings` command."""

from pathlib import Path

import click

from spoofkit.cli.common import log
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.corpora.listed_recordings import DEFAULT_SERVER, FetchOptions, fetch_recordings
from spoofkit.errors import format_count, format_truncated_list


@click.command()
@click.option(
    "--clones", "clones_path", type=INPUT_PATH, metavar="DIR", help="Read the Git clones below DIR, and no server."
)
@click.option(
    "--server", default=DEFAULT_SERVER, metavar="URL", help="The server of the files URL/OWNER/NAME/COMMIT/PATH."
)
@click.option("--skip-bad", is_flag=True, help="Leave out the recordings that cannot be fetched.")
@click.argument("list_path", type=INPUT_PATH, metavar="LIST")
@click.argument("output_path", type=OUTPUT_PATH, metavar="DIR")
def command(clones_path: str | None, server: str, skip_bad: bool, list_path: str, output_path: str) -> None:
    """LIST is a table with the columns source, label, kind, generator, use, repository, commit, path and sha256. Each
    file is checked against its digest and saved in DIR/audio, where a rerun finds it. DIR/data is the data directory.

    \b
    Example:
      spoofkit fetch-recordings recipes/general/recordings.tsv.gz field
    """
    summary, failures = fetch_recordings(list_path, Path(output_path), FetchOptions(server, clones_path), skip_bad)
    if failures:
        reasons = format_truncated_list(list(dict.fromkeys(failures)))
        log.warning("left out %s: %s", format_count(len(failures), "recording"), reasons)
    log.info("%s: %s", summary.path, format_count(summary.utterance_count, "utterance"))
