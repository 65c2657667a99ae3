"""The `spoofkit` command. A subcommand's module is imported only when it is called."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import override

import click

from spoofkit import __version__
from spoofkit.caches import clear_command_caches
from spoofkit.cli.process import run_program
from spoofkit.errors import DataError

# The summaries are listed here so that `spoofkit --help` imports nothing. A command's help opens with its summary.
COMMAND_SUMMARIES = {
    "Data": {
        "prepare-data": "Turn a corpus into data directories.",
        "validate-data": "Check a data directory, decoding every file.",
        "fetch-recordings": "Fetch the recordings that a list locates in Git repositories.",
        "add-noise": "Add white noise, babble or recordings at an exact SNR.",
        "apply-channel": "Pass audio through codecs, rooms, noise and other effects.",
        "disguise": "Shift the pitch of voices, or undo a shift.",
        "augment": "Make training copies at other speeds, through channels and in noise.",
        "split-data": "Split a data directory by speaker.",
        "trim-silence": "Cut leading and trailing silence.",
        "audit": "Find shortcuts in a corpus, and leaks between its sets.",
        "synthesize-corpus": "Make a small corpus of synthetic speech.",
    },
    "Features": {
        "extract-feats": "Compute features from audio.",
        "extract-embeddings": "Compute an i-vector or a neural embedding per utterance.",
        "copy-feats": "Merge archives, or convert to and from Kaldi and .npz.",
        "plot-feats": "Draw one utterance's features.",
    },
    "Models": {
        "train-gmm": "Train a GMM per class, or one UBM.",
        "train-ivector": "Train an i-vector extractor.",
        "train-plda": "Train LDA and PLDA on embeddings.",
        "train-svm": "Train an SVM on one vector per utterance.",
        "train-nnet": "Train or fine-tune AASIST or ECAPA-TDNN.",
        "train-detector": "Train and cross-validate a detector like the built-in `general`.",
        "train-backend": "Train a back-end on embeddings.",
        "enroll": "Enrol speakers.",
        "score": "Score audio or features with a model.",
        "fuse": "Fuse feature archives, or fuse and calibrate scores.",
    },
    "Verdicts": {
        "calibrate": "Make one calibrated system file from models.",
        "record-test": "Add error rates on held-out data to a system file.",
        "export-part": "Write one model of a system file as a file of its own.",
        "check": "Give a verdict on single recordings.",
        "compare": "Compare questioned recordings with a known speaker.",
    },
    "Results": {
        "eval-metrics": "Compute the metrics that fit a key.",
        "eval-segments": "Compute the segment-level EER of partly spoofed recordings.",
        "write-submission": "Write scores in a challenge's format.",
        "report": "Write an HTML report with tables and plots.",
        "report-benchmark": "Write a table of systems by corpora, and its report.",
        "info": "Describe an archive, model, data directory, key or score file.",
    },
    "Recipes and clusters": {
        "run": "Run a recipe, or copy it out for editing.",
        "step": "Run a command unless it is up to date.",
        "with-cluster": "Start Dask workers once, for a whole script.",
        "merge": "Merge the outputs of --shard.",
    },
}
_SUMMARY_BY_NAME = {name: summary for section in COMMAND_SUMMARIES.values() for name, summary in section.items()}
_PLUGIN_FLAG = "--plugin"


class _LazyGroup(click.Group):
    """Loads commands on demand, and reports the library's errors without a traceback."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARY_BY_NAME)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARY_BY_NAME:
            from difflib import get_close_matches

            similar_names = get_close_matches(cmd_name, _SUMMARY_BY_NAME, 1)
            suggestion = f" Did you mean {similar_names[0]!r}?" if similar_names else ""
            ctx.fail(f"No such command {cmd_name!r}.{suggestion}")
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        if not command.short_help:
            command.name = cmd_name
            command.short_help = _SUMMARY_BY_NAME[cmd_name]
            command.help = f"{command.short_help}\n\n{command.help}"
        return command

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Accept --plugin after the command's name too. Plug-ins add options, so they precede the command's parsing."""
        if args[0] != "with-cluster":  # its arguments belong to another program
            args, plugin_paths = _split_plugin_arguments(args)
            _select_plugins(ctx, None, plugin_paths)
        return super().resolve_command(ctx, args)

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        column_width = max(map(len, _SUMMARY_BY_NAME))
        for title, section in COMMAND_SUMMARIES.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(column_width), summary) for name, summary in section.items()])

    @override
    def invoke(self, ctx: click.Context) -> object:
        clear_command_caches()  # a process may run several commands, and files may change between them
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except DataError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(message) from None
        except MemoryError:
            raise click.ClickException("out of memory; lower --nj, or cut long recordings with `segments`") from None


def _split_plugin_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the other arguments, and the values of --plugin."""
    other_arguments = []
    plugin_paths = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, has_value, value = argument.partition("=")
        if argument == "--":
            other_arguments += [argument, *remaining]
        elif flag != _PLUGIN_FLAG:
            other_arguments.append(argument)
        else:
            path = value if has_value else next(remaining, "")
            if not path:
                raise click.UsageError(f"Option {_PLUGIN_FLAG!r} requires an argument.")
            plugin_paths.append(path)
    return other_arguments, plugin_paths


def _select_plugins(context: click.Context, _parameter: click.Parameter | None, paths: Sequence[str]) -> None:
    """Add `paths` to the plug-in files until the command ends. Workers and recipes inherit them."""
    if not paths:
        return
    from spoofkit.plugins import list_plugin_paths, set_plugin_paths

    previous_paths = list_plugin_paths()
    context.call_on_close(partial(set_plugin_paths, previous_paths))
    set_plugin_paths([*previous_paths, *paths])


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
    epilog="Example: spoofkit run demo --work exp/demo",
)
@click.option(
    _PLUGIN_FLAG,
    type=click.Path(),
    multiple=True,
    metavar="FILE",
    expose_value=False,
    callback=_select_plugins,
    help="Load front-ends, networks, transforms, models or corpora from this Python file, in addition to those in "
    "SPOOFKIT_PLUGINS. It may be repeated, and may also follow the command's name.",
)
@click.version_option(__version__, prog_name="spoofkit")
def spoofkit() -> None:
    """Tell real speech from spoofed speech, verify speakers, and score the result.

    Exit 0 means that all of the work was done, 1 a data error, 2 a usage error, and 3 a match of check --fail-on.
    """


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    run_program(partial(spoofkit.main, prog_name="spoofkit"))
