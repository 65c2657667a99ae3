"""The `report` command."""

from contextlib import ExitStack
from typing import Any

import click

from spoofkit.cli.common import log, with_workers
from spoofkit.cli.evaluation_options import add_evaluation_options, parse_evaluation_request
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.cli.table_options import add_page_options, check_page_path, figure_options, parse_settings, table_option
from spoofkit.operations.table_files import format_table_file, open_table_files
from spoofkit.reports.metric_tables import build_summary_table, format_caveats
from spoofkit.reports.noise_tables import format_noise_tables
from spoofkit.reports.tables import format_text_table
from spoofkit.runtime.outputs import PLOT_DIRECTORY, REPORT_PAGE, open_output
from spoofkit.runtime.worker_pool import WorkerPool


@click.command()
@add_page_options
@table_option
@figure_options
@click.option("--by-snr", is_flag=True, help="Print a table per noise type, with a row per SNR, and their mean EERs.")
@click.option(
    "--baseline",
    "baseline_name",
    metavar="SYSTEM",
    help="With --by-snr, also print the relative change of each mean EER from this system's.",
)
@add_evaluation_options(default_draw_count=1000)
@with_workers
@click.argument("input_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="IN...")
@click.argument("output_path", type=OUTPUT_PATH, metavar="REPORT.html")
def command(
    workers: WorkerPool,
    title: str,
    notes: tuple[str, ...],
    settings: tuple[str, ...],
    table_paths: tuple[str, ...],
    figures_path: str | None,
    figure_formats: list[str],
    by_snr: bool,
    baseline_name: str | None,
    input_paths: tuple[str, ...],
    output_path: str,
    **options: Any,
) -> None:
    """The page is a single file with no script or external resource. Its main table is also printed.

    \b
    Each input is one of:
      a score file, which is evaluated as by eval-metrics
      a file from `eval-metrics --save` or `audit --save`
      a model or an archive, whose settings are listed

    \b
    Examples:
      spoofkit report --key protocol.txt lfcc.txt cqcc.txt report.html
      spoofkit report --table results.tsv --table eer.tex --figures figures eval.json audit.json model.h5 report.html
    """
    check_page_path(output_path)
    # This import includes matplotlib, which --help does not need.
    from spoofkit.operations.write_report import ReportOutputs, collect_report_contents, write_report

    request = parse_evaluation_request(options)
    with ExitStack() as stack:
        protected_paths = [*input_paths, *request.list_input_paths()]
        stack.enter_context(open_output(output_path, REPORT_PAGE, protected_paths))
        open_table_files(stack, table_paths, protected_paths)
        if figures_path:
            stack.enter_context(open_output(figures_path, PLOT_DIRECTORY, protected_paths))
        contents = collect_report_contents(input_paths, request, title, notes, parse_settings(settings))
        results = contents.results
        if baseline_name and not (by_snr and any(result.system_name == baseline_name for result in results)):
            raise click.UsageError("--baseline needs --by-snr, and must name one of the systems.")
        table = build_summary_table(results)
        table_texts = {path: format_table_file(path, table, results) for path in table_paths}
        write_report(contents, ReportOutputs(output_path, table_texts, figures_path, figure_formats), workers)
    if results:
        click.echo(format_noise_tables(results, baseline_name) if by_snr else format_text_table(table))
    for caveat in format_caveats(results):
        log.warning("%s", caveat)
    log.info("wrote %s", ", ".join(filter(None, (output_path, *table_paths, figures_path))))
