"""What the commands that write derived audio share: options, parameter types and the closing log line."""

from collections.abc import Sequence
from typing import override

import click
from click.shell_completion import CompletionItem

from spoofkit.cli.common import log
from spoofkit.cli.parameters import INPUT_PATH, CompositeParameter, Number
from spoofkit.errors import DataError, format_count
from spoofkit.io.datadir import DataDir
from spoofkit.transforms.additive_noise import DEFAULT_SAMPLE_FREQUENCY, SAMPLE_FREQUENCY_RANGE, SNR_RANGE
from spoofkit.transforms.base import list_channel_names
from spoofkit.transforms.channel_spec import ChannelSpec, parse_channel, split_unescaped
from spoofkit.transforms.noise_sources import BABBLE

SNR = Number(*SNR_RANGE)
NOISE_METAVAR = "white|babble|FILE|DIR"

babble_option = click.option(
    "--babble-from", "babble_path", type=INPUT_PATH, metavar="AUDIO", help="The speech that babble is mixed from."
)
sample_frequency_option = click.option(
    "--sample-frequency",
    type=click.IntRange(*SAMPLE_FREQUENCY_RANGE),
    default=DEFAULT_SAMPLE_FREQUENCY,
    metavar="HZ",
    help="The sample rate of the features. The SNR holds below half of it; the audio keeps its own rate.",
)


class ChannelList(CompositeParameter[list[ChannelSpec]]):
    """The value of `--through`: one channel or, if `allows_several`, any number of them joined by commas."""

    def __init__(self, allows_several: bool) -> None:
        self.name = "a,b" if allows_several else "channel"
        self._allows_several = allows_several

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[ChannelSpec]:
        texts = list(filter(None, map(str.strip, split_unescaped(value, ","))))
        if not self._allows_several and len(texts) != 1:
            self.fail("give one channel; join its transforms with `+`, and their options with `:`.", param, ctx)
        try:
            return list(map(parse_channel, texts))
        except DataError as error:
            self.fail(f"{error}.", param, ctx)

    @override
    def list_input_paths(self, value: list[ChannelSpec]) -> list[str]:
        return [path for spec in value for path in spec.list_paths()]

    @override
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(name) for name in list_channel_names() if name.startswith(incomplete)]


def check_babble_options(noises: Sequence[str], babble_path: str | None) -> None:
    """Raise a usage error unless `--babble-from` is given exactly when babble is among `noises`."""
    if (BABBLE in noises) != bool(babble_path):
        raise click.UsageError("--noise babble and --babble-from go together; mix it from speakers who are not tested.")


def log_derived_directory(output_path: str, data: DataDir) -> None:
    """Log how many utterances were written to `output_path`."""
    log.info("%s: %s", output_path, format_count(len(data.utterances), "utterance"))
