"""What `step` stores about a finished command, to tell later whether it is up to date."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from spoofkit import __version__
from spoofkit.io.atomic import create_text_file
from spoofkit.plugins import list_installed_plugin_files, list_plugin_paths
from spoofkit.runtime.file_states import DependencyLog, are_states_unchanged

_IGNORED_FLAGS = ("--nj", "--cluster")  # they do not affect results
_STAMP_NAME_LENGTH = 24


def get_stamp_path(stamp_directory: Path, output_name: str) -> Path:
    """Return the file in `stamp_directory` for the command that writes `output_name`."""
    return stamp_directory / hashlib.sha256(bytes(Path(output_name).absolute())).hexdigest()[:_STAMP_NAME_LENGTH]


def describe_invocation(arguments: Sequence[str]) -> list[object]:
    """Return, as JSON values, what determines the result of the command line `arguments`, apart from file contents."""
    relevant_arguments = [
        argument
        for previous, argument in zip(["", *arguments], arguments, strict=False)
        if previous not in _IGNORED_FLAGS and argument.partition("=")[0] not in _IGNORED_FLAGS
    ]
    return [__version__, relevant_arguments, _list_plugin_files()]


def _list_plugin_files() -> list[str]:
    return [*list_plugin_paths(), *list_installed_plugin_files()]


@dataclass(frozen=True)
class CommandPaths:
    """The path arguments of a command. The stamp stores them, so that checking it does not import the command.

    Attributes
    ----------
    inputs : sequence of str
        Files, directories and Kaldi specifiers that it reads.
    audio_inputs : sequence of str
        The inputs that are known to be audio sets or archives.
    outputs : sequence of str
        What it writes.
    """

    inputs: Sequence[str]
    audio_inputs: Sequence[str]
    outputs: Sequence[str]

    def compute_input_digest(self, stamp_directory: Path, dependency_log: DependencyLog) -> str | None:
        """Return a digest of the inputs and plug-in files, or None if one cannot be examined."""
        from spoofkit.runtime.fingerprints import StateScanner

        output_paths = [path + suffix for path in self.outputs for suffix in ("", ".skipped", ".shard")]
        excluded_paths = set(map(os.path.abspath, [*output_paths, str(stamp_directory)]))
        scanner = StateScanner(excluded_paths=excluded_paths, dependency_log=dependency_log)
        digest = scanner.compute_digest([*self.inputs, *_list_plugin_files()], self.audio_inputs)
        return None if scanner.has_unknown_state else digest

    def compute_output_digest(self, dependency_log: DependencyLog) -> str | None:
        """Return a digest of the outputs, or None if there are none or one is a stream."""
        from spoofkit.runtime.fingerprints import StateScanner

        scanner = StateScanner(dependency_log=dependency_log)
        digest = scanner.compute_digest(self.outputs)
        return digest if self.outputs and not scanner.has_unknown_state else None


@dataclass(frozen=True)
class StepStamp:
    """The record of a finished command.

    Attributes
    ----------
    invocation : list
        The result of `describe_invocation`.
    working_directory : str
        Where the command ran.
    paths : CommandPaths
        Its path arguments.
    input_digest, output_digest : str or None
        The digests of `paths`, before and after the run respectively.
    dependencies : dict or None
        The stored `DependencyLog` of both digests. Checking it is faster than computing them, as no list is parsed.
    """

    invocation: list[object]
    working_directory: str
    paths: CommandPaths
    input_digest: str | None
    output_digest: str | None
    dependencies: dict[str, Any] | None

    def is_up_to_date(self, arguments: Sequence[str], stamp_directory: Path) -> bool:
        """Return whether running the command `arguments` would read and replace what the stamp describes."""
        if self.input_digest is None or self.output_digest is None:
            return False
        if self.invocation != describe_invocation(arguments):
            return False
        if self.working_directory == os.getcwd() and are_states_unchanged(self.dependencies):
            return True
        has_same_inputs = self.input_digest == self.paths.compute_input_digest(stamp_directory, DependencyLog())
        return has_same_inputs and self.output_digest == self.paths.compute_output_digest(DependencyLog())

    def save(self, path: Path) -> None:
        """Write the stamp to the file `path`."""
        content = {
            "invocation": self.invocation,
            "working_directory": self.working_directory,
            "inputs": self.paths.inputs,
            "audio_inputs": self.paths.audio_inputs,
            "outputs": self.paths.outputs,
            "input_digest": self.input_digest,
            "output_digest": self.output_digest,
            "dependencies": self.dependencies,
        }
        with create_text_file(path) as stream:
            stream.write(json.dumps(content))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Return the stamp in the file `path`, or None if it is missing or unreadable."""
        try:
            content = json.loads(path.read_bytes())
            return cls(
                content["invocation"],
                content["working_directory"],
                CommandPaths(content["inputs"], content["audio_inputs"], content["outputs"]),
                content["input_digest"],
                content["output_digest"],
                content["dependencies"],
            )
        except FileNotFoundError, KeyError, TypeError, ValueError:
            return None
