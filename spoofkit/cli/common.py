"""What commands share: the log, and the options of work over utterances."""

import logging
import re
import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, override

import click

from spoofkit.cli.parameters import INPUT_PATH, CompositeParameter, PathParameter, PathRole
from spoofkit.neural.device import PRECISIONS, DeviceOptions

if TYPE_CHECKING:
    from spoofkit.runtime.sharding import Shard
    from spoofkit.runtime.worker_pool import WorkerPool

type Function = Callable[..., Any]
type Decorator = Callable[[Function], Function]

# Options that do not affect the results, and so may differ between the shards of one run.
_PER_SHARD_FLAGS = frozenset(
    ("--json", "--shard", "--nj", "--cluster", "--device", "--batch-size", "--skip-bad", "--allow-pipes")
)

log = logging.getLogger("spoofkit")


class _StandardErrorHandler(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


log.addHandler(_StandardErrorHandler())
log.setLevel(logging.INFO)


class _ShardParameter(click.ParamType[tuple[int, int]]):
    name = "I/N"

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            self.fail(f"{value!r} is not I/N with I from 1 to N, such as 1/4.", param, ctx)
        return int(match[1]), int(match[2])


seed_option = click.option("--seed", type=click.IntRange(0), default=0, help="Seed of every random choice.")
signal_option = click.option(
    "--signal",
    type=click.Choice(["speech", "residual", "envelope", "phase"]),
    help="The network's input: the speech, its LP residual, or the residual's Hilbert envelope or phase.  "
    "[default: the signal that the network was trained on]",
)
first_window_option = click.option(
    "--first-window",
    is_flag=True,
    help="For a network with a fixed input length, such as AASIST: score only the first window, as published, "
    "instead of the least bona fide one.",
)
precision_option = click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="auto",
    envvar="SPOOFKIT_PRECISION",
    help="float16 runs AASIST and self-supervised encoders in mixed precision; auto selects it on a CUDA GPU.",
)
pipes_option = click.option(
    "--allow-pipes", is_flag=True, envvar="SPOOFKIT_ALLOW_PIPES", help="Run list entries that end in | as commands."
)
channel_option = click.option(
    "--channel",
    type=click.IntRange(-1),
    metavar="N",
    help="The audio channel to read, counted from 0; -1 mixes channels that hold the same sound.",
)
upsample_option = click.option(
    "--allow-upsample", is_flag=True, help="Accept audio whose sample rate is below that of the features."
)
_device_option = click.option(
    "--device", default="auto", help="Where networks run: cpu, cuda, cuda:N, or auto for a GPU if there is one."
)
_shard_option = click.option(
    "--shard", type=_ShardParameter(), help="Do only part I of N of the work; `spoofkit merge` joins the outputs."
)
_skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Continue past unusable audio, and list it in OUTPUT.skipped."
)


def create_key_option(help_text: str, is_required: bool = False) -> Decorator:
    """Return the option `--key`, which a command receives as `key_path`."""
    return click.option("--key", "key_path", type=INPUT_PATH, required=is_required, metavar="KEY", help=help_text)


def stack_decorators(*decorators: Decorator) -> Decorator:
    """Return the decorator that equals `decorators` written one above the other."""

    def apply_decorators(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def with_workers(function: Function) -> Function:
    """Add --nj and --cluster to the command `function`, and pass it a `WorkerPool` as `workers`."""

    @click.option(
        "--nj", type=click.IntRange(1, 4096), metavar="N", help="Number of processes.  [default: the usable cores]"
    )
    @click.option(
        "--cluster",
        envvar="SPOOFKIT_CLUSTER",
        metavar="FILE|ADDRESS",
        help="Run on Dask workers: those of a cluster file, or of the scheduler at an address.",
    )
    @wraps(function)
    def run_with_workers(nj: int | None, cluster: str | None, **arguments: Any) -> None:
        from spoofkit.runtime.worker_pool import WorkerPool
        from spoofkit.threads import count_available_cores

        with WorkerPool(nj or count_available_cores(), cluster) as workers:
            function(workers=workers, **arguments)

    return run_with_workers


def with_job(resamples: bool = False, networks: bool = False, shards: bool = True) -> Decorator:
    """Return a decorator that adds the options of work over audio to a command, and passes it a `Job` as `job`.

    Parameters
    ----------
    resamples : bool
        Add --allow-upsample.
    networks : bool
        Add --device.
    shards : bool
        Add --shard.
    """
    options_and_conditions = [
        (_shard_option, shards),
        (channel_option, True),
        (_device_option, networks),
        (upsample_option, resamples),
        (pipes_option, True),
        (_skip_bad_option, True),
    ]

    def decorate(function: Function) -> Function:
        @with_workers
        @stack_decorators(*(option for option, is_included in options_and_conditions if is_included))
        @wraps(function)
        def run_with_job(
            workers: WorkerPool,
            channel: int | None,
            allow_pipes: bool,
            skip_bad: bool,
            allow_upsample: bool = False,
            device: str = "cpu",
            shard: tuple[int, int] | None = None,
            **arguments: Any,
        ) -> None:
            from spoofkit.io.audio import AudioOptions
            from spoofkit.runtime.job import Job

            audio_options = AudioOptions(-1 if channel is None else channel, allow_upsample, allow_pipes)
            job = Job(workers, audio_options, skip_bad, DeviceOptions(device), _create_shard(*shard) if shard else None)
            function(job=job, **arguments)

        return run_with_job

    return decorate


def _create_shard(index: int, count: int) -> Shard:
    """The shard's digest covers every parameter of the current command that affects its results."""
    from spoofkit.runtime.fingerprints import compute_settings_digest, get_input_state
    from spoofkit.runtime.sharding import Shard

    context = click.get_current_context()
    settings = {}
    for parameter in context.command.params:
        role = parameter.type.role if isinstance(parameter.type, PathParameter) else None
        value = context.params.get(parameter.name)
        if value is None or role is PathRole.OUTPUT or not _PER_SHARD_FLAGS.isdisjoint(parameter.opts):
            continue
        if role:
            paths = value if isinstance(value, tuple) else [value]
            value = [get_input_state(path, role is PathRole.SHARDED_INPUT) for path in paths]
        elif isinstance(parameter.type, CompositeParameter):
            value = [value, *(get_input_state(path, False) for path in parameter.type.list_input_paths(value))]
        settings[parameter.name] = value
    return Shard(index, count, context.command.name or "", compute_settings_digest(settings))
