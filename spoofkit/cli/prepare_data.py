"""The `prepare-data` command. Its options and its list of corpora come from the registry."""

from pathlib import Path
from typing import override

import click

from spoofkit.caches import cache_per_command
from spoofkit.cli.common import log
from spoofkit.cli.parameters import INPUT_PATH, OUTPUT_PATH, RegisteredName
from spoofkit.corpora import CORPORA
from spoofkit.corpora.base import Corpus
from spoofkit.corpora.prepare_data import prepare_data
from spoofkit.errors import format_count
from spoofkit.plugins import list_plugin_paths


def _list_corpus_classes() -> list[type[Corpus]]:
    return [CORPORA.get_class(name) for name in CORPORA.list_names()]


@cache_per_command(max_size=1)
def _create_options(_plugin_paths: tuple[str, ...]) -> dict[str, click.Option]:
    """Return a click option for each flag of any corpus. The argument is only the cache key."""
    options: dict[str, click.Option] = {}
    for corpus_class in _list_corpus_classes():
        for option in corpus_class.options:
            help_text = f"{corpus_class.name}: {option.help}"
            if option.flag in options:
                help_text = f"{options[option.flag].help} {help_text}"
            value_type = INPUT_PATH if option.is_input_path else click.STRING
            options[option.flag] = click.Option([option.flag], type=value_type, metavar=option.metavar, help=help_text)
    return options


def _get_options() -> dict[str, click.Option]:
    return _create_options(tuple(list_plugin_paths()))


class _PrepareCommand(click.Command):
    """Reads the registry when it is invoked, so that the options of plug-ins are included."""

    @override
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*_get_options().values(), *super().get_params(ctx)]

    @override
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Corpora"):
            formatter.write_dl([(corpus_class.name, corpus_class.summary) for corpus_class in _list_corpus_classes()])
        super().format_options(ctx, formatter)


@click.command(cls=_PrepareCommand)
@click.argument("corpus_name", type=RegisteredName(CORPORA.__contains__, CORPORA.list_names), metavar="CORPUS")
@click.argument("source_path", type=INPUT_PATH, metavar="SRC")
@click.argument("output_directory", type=OUTPUT_PATH, metavar="DIR")
def command(corpus_name: str, source_path: str, output_directory: str, **parameters: str | None) -> None:
    """Reads the corpus at SRC and writes its lists to DIR. The audio is not copied.

    \b
    Examples:
      spoofkit prepare-data asvspoof2019_la LA data
      spoofkit prepare-data --key labels.csv folder recordings data/mine
    """
    corpus = CORPORA.get_class(corpus_name)()
    accepted_flags = {option.flag for option in corpus.options}
    option_values = {}
    for flag, option in _get_options().items():
        value = parameters.get(option.name or "")
        if not value:
            continue
        if flag not in accepted_flags:
            raise click.UsageError(f"{flag} does not apply to {corpus_name}.")
        option_values[flag] = value
    for part in prepare_data(corpus, Path(source_path), option_values, Path(output_directory)):
        log.info("%s: %s", part.path, format_count(part.utterance_count, "utterance"))
