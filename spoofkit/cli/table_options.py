"""The options of the commands that write a report, its tables and its plots."""

from collections.abc import Sequence

import click

from spoofkit.cli.common import stack_decorators
from spoofkit.cli.parameters import OUTPUT_PATH, CommaSeparated

add_page_options = stack_decorators(
    click.option("--title", default="spoofkit report", help="The page's heading."),
    click.option("--note", "notes", multiple=True, metavar="TEXT", help="A remark for the top of the page."),
    click.option(
        "--setting", "settings", multiple=True, metavar="NAME=VALUE", help="An entry for the page's settings."
    ),
)
table_option = click.option(
    "--table",
    "table_paths",
    type=OUTPUT_PATH,
    multiple=True,
    metavar="FILE",
    help="Also write the table as LaTeX (.tex), Markdown (.md) or CSV (.csv). A file with any other extension gets "
    "every metric, tab-separated. It may be repeated.",
)
figure_options = stack_decorators(
    click.option("--figures", "figures_path", type=OUTPUT_PATH, metavar="DIR", help="Also write each plot as a file."),
    click.option(
        "--figure-format",
        "figure_formats",
        type=CommaSeparated(click.Choice(["png", "pdf", "svg"])),
        default="png,pdf",
        help="The file formats that --figures writes.",
    ),
)


def check_page_path(path: str) -> None:
    """Raise a usage error unless `path`, a command's last argument, names an HTML file."""
    if not path.lower().endswith((".html", ".htm")):
        raise click.UsageError("The last argument is the page to write, and must end in .html.")


def parse_settings(settings: Sequence[str]) -> dict[str, Sequence[tuple[str, str]]]:
    """Return the values of --setting as the `settings` of a report."""
    pairs = [(name, value) for name, _, value in (setting.partition("=") for setting in settings)]
    return {"Run": pairs} if pairs else {}
