"""The `info` command."""

import click

from spoofkit.cli.parameters import INPUT_PATH

_TEXT_COLUMN_COUNT = 2


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object instead of a table.")
@click.argument("path", type=INPUT_PATH, metavar="FILE")
def command(as_json: bool, path: str) -> None:
    """For an archive or a model, it prints the size and every feature setting, and how many recordings and speakers
    the model was fitted on. For a key or a score file, it prints how the columns were read.

    \b
    Example:
      spoofkit info lfcc-gmm.h5
    """
    from spoofkit.io.saved_results import write_json
    from spoofkit.operations.describe_file import describe_file, list_file_properties
    from spoofkit.reports.tables import format_table

    if as_json:
        write_json("-", describe_file(path), indent=2)
    else:
        click.echo(format_table(list_file_properties(path), _TEXT_COLUMN_COUNT))
