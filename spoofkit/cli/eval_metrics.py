"""The `eval-metrics` command."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click

from spoofkit.cli.common import log
from spoofkit.cli.evaluation_options import add_evaluation_options, parse_evaluation_request
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH
from spoofkit.cli.table_options import table_option
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.saved_results import write_json
from spoofkit.operations.evaluate_scores import evaluate_files
from spoofkit.reports.metric_tables import build_full_table, format_caveats, format_full_table
from spoofkit.threads import count_available_cores, use_threads


@click.command()
@add_evaluation_options(default_draw_count=0)
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON list with an object per score file. Rates are fractions."
)
@click.option(
    "--save",
    "save_path",
    type=OUTPUT_PATH,
    metavar="FILE",
    help="Write the results as JSON, with the plot data that `report` needs, instead of printing the table.",
)
@table_option
@click.option(
    "--system",
    "system_names",
    multiple=True,
    metavar="NAME",
    help="The system's name. Give it once per score file.  [default: the file name]",
)
@click.option("--set", "set_name", metavar="NAME", help="The name of the data set in a report.  [default: test]")
@click.option(
    "--condition", "condition_name", metavar="NAME", help="The name of the condition in a report.  [default: clean]"
)
@click.argument("scores_paths", type=INPUT_PATH, nargs=-1, required=True, metavar="SCORES...")
def command(
    as_json: bool,
    save_path: str | None,
    table_paths: tuple[str, ...],
    system_names: tuple[str, ...],
    set_name: str | None,
    condition_name: str | None,
    scores_paths: tuple[str, ...],
    **options: Any,
) -> None:
    """Reads the lists of ASVspoof 2019, 2021 and 5, SASV 2022, Kaldi and VoxCeleb, and joins them by id.
    With --bootstrap, each metric gets a confidence interval, and each later score file is tested against the first.

    \b
    Labels in the key      Metrics
      bonafide, spoof        EER, DCF, Cllr; with --asv-scores, both forms of t-DCF
      target, nontarget      EER, DCF, Cllr
      all three              SASV-, SV- and SPF-EER, a-DCF; with --asv-scores or --cm-scores, t-EER and t-DCF

    \b
    Examples:
      spoofkit eval-metrics --key ASVspoof2019.LA.cm.eval.trl.txt --asv-scores asv.txt scores.txt
      spoofkit eval-metrics --key trial_metadata.txt --by codec --bootstrap 1000 a.txt b.txt
      spoofkit eval-metrics --scorer asvspoof5 --key data/eval --by codec,attack:codec score.tsv
    """
    has_distinct_name_per_file = len(set(system_names)) == len(system_names) == len(scores_paths)
    if system_names and not has_distinct_name_per_file:
        raise click.UsageError("Give a different --system for each score file, or none.")
    request = parse_evaluation_request(options)
    input_paths = [*scores_paths, *request.list_input_paths()]
    with ExitStack() as stack, use_threads(count_available_cores()):
        if save_path:
            from spoofkit.runtime.outputs import EVALUATION_JSON, open_output

            stack.enter_context(open_output(save_path, EVALUATION_JSON, input_paths))
        if table_paths:
            from spoofkit.operations.table_files import open_table_files, write_table_files

            open_table_files(stack, table_paths, input_paths)
        results = [
            replace(result, set_name=set_name, condition_name=condition_name)
            for result in evaluate_files(scores_paths, request, system_names, with_plot_data=bool(save_path))
        ]
        if save_path:
            write_json(save_path, [result.to_dict() for result in results])
        if table_paths:
            write_table_files(table_paths, build_full_table(results), results)
    if as_json:
        write_json(STANDARD_STREAM, [replace(result, plot_data=None).to_dict() for result in results], indent=2)
    elif not save_path:
        click.echo(format_full_table(results))
    for caveat in format_caveats(results):
        log.warning("%s", caveat)
