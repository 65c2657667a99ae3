"""The state of what a command reads and writes, by which `step` and `merge` detect a change.

Small files count by content, so that one which is written again unchanged causes no work. Recordings and large files
count by their metadata.
"""

import glob
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise

from spoofkit import __version__
from spoofkit.caches import cache_per_command
from spoofkit.errors import DataError
from spoofkit.io.atomic import STANDARD_STREAM
from spoofkit.io.datadir import is_data_directory, read_audio_set
from spoofkit.io.file_types import detect_file_type, has_audio_extension
from spoofkit.io.kaldi_ark import Specifier, list_table_files, parse_specifier
from spoofkit.io.output_streams import is_stream
from spoofkit.io.pipes import is_command
from spoofkit.io.text import read_numbered_lines
from spoofkit.neural.pretrained_weights import find_weights_file, is_checkpoint, is_published, list_model_inputs
from spoofkit.resources import find_builtin_system
from spoofkit.runtime.file_states import (
    DependencyLog,
    list_entry_names,
    list_standard_names,
    read_content_state,
    read_metadata_state,
)
from spoofkit.runtime.output_record import get_record_path

_PORTABLE_METADATA_LENGTH = 2  # the size and the modification time
_SIDE_FILE_SUFFIXES = (".skipped", ".shard")
_SAMPLED_LINE_COUNT = 4
_COMMAND_SUBSTITUTION = re.compile(r"\$\(|`")
_SHELL_SEPARATORS = ("|", "||", "&&", ";", "(")


def compute_settings_digest(settings: Mapping[str, object]) -> str:
    """Return the SHA-256 of the `repr` of `settings`, and of spoofkit's version."""
    return hashlib.sha256(repr((__version__, sorted(settings.items()))).encode()).hexdigest()


def get_input_state(path: str, is_sharded: bool) -> object:
    """Return the state of the input `path` that the shards of one run must share.

    It depends neither on how `path` is spelt nor on the machine. If `is_sharded`, the recordings are left out, because
    the job accounts for them.
    """
    if not os.path.exists(path):
        return path
    scanner = StateScanner(is_portable=True)
    return [*scanner.iterate_file_states(path), *(() if is_sharded else scanner.iterate_source_states(path))]


@dataclass
class StateScanner:
    """Finds the states of the files that a path argument stands for.

    Attributes
    ----------
    is_portable : bool
        Leave out what differs between the shards of a run: inodes, and files that are not lists in a data directory.
    excluded_paths : collection of str
        Absolute paths that do not count when they are inside a directory, such as the command's own outputs.
    has_unknown_state : bool
        Becomes true once something was met whose contents cannot be known beforehand, such as standard input.
    dependency_log : DependencyLog
        Receives each state that is read.
    """

    is_portable: bool = False
    excluded_paths: Collection[str] = ()
    has_unknown_state: bool = False
    dependency_log: DependencyLog = field(default_factory=DependencyLog)

    def compute_digest(self, paths: Iterable[str], audio_paths: Iterable[str] = ()) -> str:
        """Return the SHA-256 of the states of `paths`, and of `audio_paths`, which are audio sets or archives."""
        digest = hashlib.sha256()
        state_groups = [*map(self._iterate_argument_states, paths), *map(self._iterate_audio_states, audio_paths)]
        for states in state_groups:
            for state in states:
                digest.update(repr(state).encode())
            digest.update(b"\n")
        return digest.hexdigest()

    def iterate_file_states(self, path: str) -> Iterator[object]:
        """Yield the states of the file, data directory or model `path` and of its side files, without recordings."""
        if is_stream(path):
            self.has_unknown_state = True
            return
        self.dependency_log.read_state(list_entry_names, path)  # a missing path may become a directory
        if os.path.isdir(path):
            yield from self._iterate_directory_states(path)
            return
        yield self._get_content_state(path)
        if not os.path.isfile(path) or has_audio_extension(path):
            return
        yield from (self._get_content_state(path + suffix) for suffix in _SIDE_FILE_SUFFIXES)
        yield self._get_content_state(str(get_record_path(path)))
        if is_checkpoint(path):
            yield from self._iterate_checkpoint_states(path)
        elif detect_file_type(path) != "hdf5":  # a key's columns may come from the tables beside it
            yield from self._iterate_list_states(os.path.dirname(path) or os.curdir, only_standard_names=True)

    def iterate_source_states(self, path: str, is_audio_set: bool = False) -> Iterator[object]:
        """Yield the states of the recordings that `path` lists or contains, if it is an audio set.

        Unless `is_audio_set`, a text file is parsed only if it looks like a `wav.scp`.
        """
        if os.path.isdir(path):
            is_audio_set = not find_weights_file(path)
            self.dependency_log.is_complete &= is_data_directory(path)  # the search for audio files is not logged
        elif os.path.isfile(path) and not has_audio_extension(path) and detect_file_type(path) != "hdf5":
            is_audio_set = is_audio_set or _looks_like_source_list(path)
        else:
            is_audio_set = False
        try:
            for utterance in read_audio_set(path, reports_skipped=False).utterances if is_audio_set else ():
                yield utterance.id, self._get_source_state(utterance.source)
        except DataError:  # the command reports it, or takes `path` for something else
            self.dependency_log.is_complete = False
            yield None

    def _iterate_audio_states(self, path: str) -> Iterator[object]:
        yield from self.iterate_file_states(path)
        yield from self.iterate_source_states(path, is_audio_set=True)

    def _iterate_argument_states(self, argument: str) -> Iterator[object]:
        argument = find_builtin_system(argument) or argument
        specifier = parse_specifier(argument, allow_bare_path=True)
        if specifier:
            yield from self._iterate_table_states(specifier)
        if os.path.isdir(argument) and is_published(argument):  # a directory of that name is not read
            return
        yield from self.iterate_file_states(argument)
        if os.path.isdir(argument) and not is_data_directory(argument) and not find_weights_file(argument):
            yield from self._iterate_tree_states(argument, set())  # a corpus has protocols besides its audio
        else:
            yield from self.iterate_source_states(argument)

    def _iterate_table_states(self, specifier: Specifier) -> Iterator[object]:
        if specifier.scp and is_command(specifier.scp):  # the arks that it lists are known only by running it
            self.has_unknown_state = True
        try:
            table_paths = sorted(list_table_files(specifier))
        except DataError:
            self.dependency_log.is_complete = False
            return
        for path in table_paths:
            if is_stream(path):
                self.has_unknown_state = True
            is_named = path in (specifier.ark, specifier.scp) and not is_command(path)
            yield self._get_content_state(path) if is_named else self._get_source_state(path)

    def _iterate_checkpoint_states(self, weights_path: str) -> Iterator[object]:
        self.dependency_log.is_complete = False  # the search for settings files is not logged
        yield from map(self._get_content_state, list_model_inputs(weights_path))

    def _iterate_directory_states(self, directory: str) -> Iterator[object]:
        weights_path = find_weights_file(directory)
        if weights_path:
            yield from self._iterate_checkpoint_states(weights_path)
        else:
            only_standard_names = self.is_portable or not is_data_directory(directory)
            yield from self._iterate_list_states(directory, only_standard_names)
            yield self._get_content_state(os.path.normpath(directory) + ".skipped")

    def _iterate_list_states(self, directory: str, only_standard_names: bool) -> Iterator[object]:
        list_names = list_standard_names if only_standard_names else list_entry_names
        for name in self.dependency_log.read_state(list_names, directory):
            path = os.path.join(directory, name)
            if not has_audio_extension(name) and not self._is_excluded(path):
                state = self._get_content_state(path)
                if state:
                    yield name, state

    def _iterate_tree_states(self, directory: str, visited_paths: set[str]) -> Iterator[object]:
        real_path = os.path.realpath(directory)
        if real_path in visited_paths:
            return
        visited_paths.add(real_path)
        for name in self.dependency_log.read_state(list_entry_names, directory):
            path = os.path.join(directory, name)
            if self._is_excluded(path):
                continue
            if os.path.isdir(path):
                yield from self._iterate_tree_states(path, visited_paths)
            else:
                yield path, self._get_metadata_state(path)
        if is_data_directory(directory):
            yield from self.iterate_source_states(directory)

    def _is_excluded(self, path: str) -> bool:
        return os.path.abspath(path) in self.excluded_paths

    def _get_source_state(self, source: str) -> object:
        if not is_command(source):
            self.has_unknown_state |= source == STANDARD_STREAM
            state = self._get_metadata_state(source)
            self.dependency_log.is_complete &= bool(state)  # a missing recording may appear beside its list
            return state
        self.dependency_log.is_complete = False  # the files of a command depend on the environment
        program_paths, argument_paths = _list_command_files(source)
        if not any(map(_is_binary_data, argument_paths)):  # a script or a list leads to files that are not named
            self.has_unknown_state = True
        return list(map(self._get_metadata_state, argument_paths + ([] if self.is_portable else program_paths)))

    def _get_metadata_state(self, path: str) -> tuple[int, ...]:
        state = self.dependency_log.read_state(read_metadata_state, path)
        return state[:_PORTABLE_METADATA_LENGTH] if self.is_portable else state

    def _get_content_state(self, path: str) -> object:
        state = self.dependency_log.read_state(read_content_state, path)
        return state[:_PORTABLE_METADATA_LENGTH] if self.is_portable and isinstance(state, tuple) else state


def _is_binary_data(path: str) -> bool:
    try:
        return has_audio_extension(path) or detect_file_type(path) in ("binary", "hdf5")
    except OSError:
        return False


def _looks_like_source_list(path: str) -> bool:
    """Return whether one of the first lines of `path` has a command, or a file after its first field."""
    try:
        lines = [line for _, line in islice(read_numbered_lines(path), _SAMPLED_LINE_COUNT)]
    except DataError:
        return False
    fields = [field.strip('"') for line in lines for field in re.split(r"[\s,;]+", line)[1:]]
    return any(is_command(field) or has_audio_extension(field) or os.path.isfile(field) for field in fields)


def _list_command_files(command: str) -> tuple[list[str], list[str]]:
    """Return the programs that the shell `command` runs, and the existing files among its arguments.

    Both are empty if the command cannot be understood without running it.
    """
    if _COMMAND_SUBSTITUTION.search(command):
        return [], []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        words = [_SHELL_SEPARATORS[0], *lexer]
    except ValueError:
        return [], []
    program_paths: list[str] = []
    argument_paths: list[str] = []
    for previous_word, word in pairwise(words):
        expanded_word = os.path.expanduser(os.path.expandvars(word))
        if previous_word in _SHELL_SEPARATORS:
            program_paths.append(_find_program(expanded_word))
        elif os.path.isfile(expanded_word):
            argument_paths.append(expanded_word)
        else:  # a pattern, or a file after `--input=` or `ark:`
            argument_paths += filter(os.path.isfile, sorted(glob.glob(re.split("[=:]", expanded_word)[-1])))
    return program_paths, argument_paths


@cache_per_command(max_size=64)
def _find_program(name: str) -> str:
    return shutil.which(name) or name
