"""The `step` command."""

import errno
import fcntl
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spoofkit.cli import spoofkit
from spoofkit.cli.parameters import CompositeParameter, PathParameter, PathRole
from spoofkit.errors import DataError

if TYPE_CHECKING:
    from spoofkit.runtime.step_stamp import CommandPaths

_PR_SET_PDEATHSIG = 1
_STDIN_DESCRIPTOR = 0


def _lock_work_directory(context: click.Context, _parameter: click.Parameter, work_directory: str | None) -> None:
    """Lock the file on standard input, and exit. The lock lasts until the calling shell closes that file or dies."""
    if work_directory is None:
        return
    try:
        fcntl.flock(_STDIN_DESCRIPTOR, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise DataError(
                f"{work_directory}: is in use by another recipe run; wait for it to end, or choose another --work"
            ) from None
        click.echo(
            f"Warning: {work_directory}: cannot be locked ({error.strerror}); run one recipe at a time", err=True
        )
    context.exit()


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--makes",
    "output_name",
    metavar="PATH",
    help="The output that identifies the step in STAMP_DIR.  [default: the command's last argument]",
)
@click.option("--lock", hidden=True, is_eager=True, expose_value=False, callback=_lock_work_directory)
@click.argument("stamp_directory", metavar="STAMP_DIR", type=Path)
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="COMMAND...")
def command(output_name: str | None, stamp_directory: Path, arguments: tuple[str, ...]) -> None:
    """Recipes use it to skip finished work. COMMAND runs again after a change to its arguments, to its outputs, or to
    any file that it reads, directly or through a list. STAMP_DIR records the finished steps.

    \b
    Example:
      spoofkit step exp/stamps extract-feats --type lfcc data/train exp/lfcc.h5
    """
    from spoofkit.runtime.file_states import DependencyLog
    from spoofkit.runtime.step_stamp import StepStamp, describe_invocation, get_stamp_path

    _exit_with_recipe()
    step_name = output_name or arguments[-1]
    stamp_path = get_stamp_path(stamp_directory, step_name)
    stamp = StepStamp.load(stamp_path)
    if stamp and stamp.is_up_to_date(arguments, stamp_directory):
        click.echo(f"{step_name}: up to date", err=True)
        return
    invocation = describe_invocation(arguments)
    paths = _find_command_paths(arguments, output_name)
    if stamp is None and stamp_path.exists():  # spoofkit 0.2.1 wrote the stamp, and attached no record to the output
        _attribute_fused_scores(arguments[0], step_name)
    dependency_log = DependencyLog()
    input_digest = paths.compute_input_digest(stamp_directory, dependency_log)
    stamp_path.unlink(missing_ok=True)
    spoofkit.main(list(arguments), "spoofkit", standalone_mode=False)
    output_digest = paths.compute_output_digest(dependency_log)
    StepStamp(invocation, os.getcwd(), paths, input_digest, output_digest, dependency_log.to_dict()).save(stamp_path)


def _attribute_fused_scores(command_name: str, output_path: str) -> None:
    """If `command_name` is `fuse`, record that it wrote the scores in `output_path`, so that it may replace them."""
    from spoofkit.runtime.output_record import read_output_record, write_output_record
    from spoofkit.runtime.outputs import FUSED_SCORES

    is_fused_output = command_name == FUSED_SCORES.command_name and os.path.isfile(output_path)
    if is_fused_output and FUSED_SCORES.matches_file(output_path) and not read_output_record(output_path):
        write_output_record(output_path, {"command": command_name})


def _find_command_paths(arguments: Sequence[str], output_name: str | None) -> CommandPaths:
    """Parse the command line `arguments`, and sort its paths by the roles of their parameters."""
    from spoofkit.runtime.step_stamp import CommandPaths

    root_context = click.get_current_context().find_root()
    name, subcommand, subcommand_arguments = spoofkit.resolve_command(root_context, list(arguments))
    assert subcommand is not None  # an unknown name is a usage error
    paths_by_role: dict[PathRole, list[str]] = {role: [] for role in PathRole}
    with subcommand.make_context(name, subcommand_arguments, root_context) as context:
        for parameter in subcommand.get_params(context):
            value_type = getattr(parameter.type, "item_type", parameter.type)  # of a comma-separated list
            value = context.params.get(parameter.name or "")
            if isinstance(value_type, PathParameter) and value:
                paths_by_role[value_type.role] += [value] if isinstance(value, str) else value
            elif isinstance(value_type, CompositeParameter) and value:
                paths_by_role[PathRole.INPUT] += value_type.list_input_paths(value)
    inputs = paths_by_role[PathRole.INPUT] + paths_by_role[PathRole.MODEL]
    audio_inputs = paths_by_role[PathRole.SHARDED_INPUT]
    implied_inputs = [implied for path in inputs + audio_inputs for implied in _list_implied_inputs(path)]
    outputs = list(dict.fromkeys(filter(None, [*paths_by_role[PathRole.OUTPUT], output_name])))
    return CommandPaths(inputs + implied_inputs, audio_inputs, outputs)


def _list_implied_inputs(path: str) -> list[str]:
    """Return the shipped conf file that `path` names, or the embedders that the archive or model `path` refers to."""
    from spoofkit.io.file_types import detect_file_type

    if not os.path.exists(path):
        from spoofkit.extraction.frontend_config import resolve_config_path

        return [resolve_config_path(path)]
    if detect_file_type(path) != "hdf5":
        return []
    from spoofkit.extraction.embedder_paths import list_embedder_paths
    from spoofkit.extraction.feature_spec import parse_feature_spec
    from spoofkit.io.container import Container

    with suppress(DataError), Container(path) as container:  # the command reports the error
        descriptions = [container.description, *container.description.get("parts", {}).values()]
        specs = [parse_feature_spec(description["input"]) for description in descriptions if "input" in description]
        return [embedder_path for spec in specs for embedder_path in list_embedder_paths(spec, path)]
    return []


def _exit_with_recipe() -> None:
    """Request SIGTERM for when the recipe's shell dies, because a killed shell does not stop its foreground command."""
    if sys.platform == "linux" and os.environ.get("SPOOFKIT_RECIPE") == str(os.getppid()):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
