"""The `report-benchmark` command."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain, starmap

import click

from spoofkit.cli.common import Decorator, log, seed_option, with_workers
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.cli.table_options import add_page_options, check_page_path, figure_options, parse_settings, table_option
from spoofkit.operations.benchmark_inputs import BenchmarkEntry
from spoofkit.operations.evaluate_benchmark import BenchmarkOptions, evaluate_benchmark
from spoofkit.operations.table_files import format_table_file, open_table_files
from spoofkit.reports import benchmark_tables
from spoofkit.reports.metric_tables import format_caveats
from spoofkit.reports.tables import format_titled_table
from spoofkit.runtime.outputs import PLOT_DIRECTORY, REPORT_PAGE, open_output
from spoofkit.runtime.worker_pool import WorkerPool

_MAX_DRAW_COUNT = 100_000


def _create_table_option(name: str, subject: str) -> Decorator:
    return click.option(
        f"--{name}-table",
        f"{name}_table_paths",
        type=OUTPUT_PATH,
        multiple=True,
        metavar="FILE",
        help=f"Like --table, for {subject}.",
    )


@click.command()
@click.option(
    "--scores",
    "entry_fields",
    type=(str, str, str, INPUT_PATH, INPUT_PATH),
    multiple=True,
    required=True,
    metavar="SYSTEM CORPUS CONDITION KEY FILE",
    help="A score file, with its names and its key or data directory. Give it once per system, corpus and condition.",
)
@click.option(
    "--trained-on",
    type=(str, str),
    multiple=True,
    metavar="SYSTEM CORPUS",
    help="Mark the system as trained on the corpus. A model's own training recordings are marked without it.",
)
@click.option(
    "--bootstrap",
    "draw_count",
    type=click.IntRange(0, _MAX_DRAW_COUNT),
    default=BenchmarkOptions.draw_count,
    metavar="N",
    help="The number of bootstrap draws for confidence intervals and paired tests.",
)
@seed_option
@add_page_options
@table_option
@_create_table_option("cllr", "the Cllr on each corpus")
@_create_table_option("robustness", "the mean EER under each condition")
@_create_table_option("test", "the paired tests")
@figure_options
@with_workers
@click.argument("output_path", type=OUTPUT_PATH, metavar="REPORT.html")
def command(
    workers: WorkerPool,
    entry_fields: Sequence[tuple[str, str, str, str, str]],
    trained_on: Sequence[tuple[str, str]],
    draw_count: int,
    seed: int,
    title: str,
    notes: Sequence[str],
    settings: Sequence[str],
    table_paths: Sequence[str],
    cllr_table_paths: Sequence[str],
    robustness_table_paths: Sequence[str],
    test_table_paths: Sequence[str],
    figures_path: str | None,
    figure_formats: Sequence[str],
    output_path: str,
) -> None:
    """The table has the EER of each countermeasure on each corpus, their mean, and the pooled EER and Cllr. Each
    system is tested against the first. `spoofkit run benchmark` computes the scores and calls this command.

    \b
    Example:
      spoofkit report-benchmark --table eer.tex \\
        --scores mine la clean data/la mine-la.txt --scores mine wild clean data/wild mine-wild.txt \\
        --scores theirs la clean data/la theirs-la.txt --scores theirs wild clean data/wild theirs-wild.txt report.html
    """
    check_page_path(output_path)
    # These imports include matplotlib, which --help does not need.
    from spoofkit.operations.write_report import ReportOutputs, write_report
    from spoofkit.reports.benchmark_plots import list_benchmark_plots
    from spoofkit.reports.html_report import ReportContents

    entries = list(starmap(BenchmarkEntry, entry_fields))
    input_paths = list(dict.fromkeys(path for entry in entries for path in (entry.key_path, entry.scores_path)))
    path_groups = (table_paths, cllr_table_paths, robustness_table_paths, test_table_paths)
    with ExitStack() as stack:
        stack.enter_context(open_output(output_path, REPORT_PAGE, input_paths))
        open_table_files(stack, chain(*path_groups), input_paths)
        if figures_path:
            stack.enter_context(open_output(figures_path, PLOT_DIRECTORY, input_paths))
        benchmark = evaluate_benchmark(entries, BenchmarkOptions(trained_on, draw_count, seed))
        results = list(benchmark.results.values())
        eer_table = benchmark_tables.build_eer_table(benchmark)
        cllr_table = benchmark_tables.build_cllr_table(benchmark)
        robustness_table = benchmark_tables.build_robustness_table(benchmark)
        tables = (eer_table, cllr_table, robustness_table, benchmark_tables.build_test_table(benchmark))
        table_texts = {
            path: format_table_file(path, table, results)
            for paths, table in zip(path_groups, tables, strict=True)
            for path in paths
        }
        main_tables = [eer_table, robustness_table] if len(benchmark.condition_names) > 1 else [eer_table]
        contents = ReportContents(title, notes, results, (), parse_settings(settings), [*main_tables, cllr_table])
        outputs = ReportOutputs(output_path, table_texts, figures_path, figure_formats)
        write_report(contents, outputs, workers, list_benchmark_plots(benchmark))
    click.echo("\n\n".join(map(format_titled_table, main_tables)))
    for caveat in format_caveats(results):
        log.warning("%s", caveat)
    log.info("wrote %s", output_path)
