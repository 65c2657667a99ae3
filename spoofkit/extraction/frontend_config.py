"""Choosing a front-end from conf files and command-line flags."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from spoofkit.errors import DataError, prefix_errors
from spoofkit.features import FRONTENDS, create_frontend
from spoofkit.features.base import Frontend
from spoofkit.features.options import Option, format_flag
from spoofkit.io.audio import AudioOptions
from spoofkit.io.conf import read_conf
from spoofkit.resources import get_resource_directory

log = logging.getLogger(__name__)

_DEFAULT_FRONTEND = "mfcc"
# Options of Kaldi's programs that a conf file may hold, although they are not options of a front-end.
_AUDIO_OPTIONS = {
    "channel": Option("channel", int, -1, "", low=-1, high=1024),
    "allow_upsample": Option("allow_upsample", bool, False, ""),
}
_IGNORED_OPTIONS = ("allow_downsample", "debug_mel", "max_feature_vectors", "output_format", "print_args", "verbose")
_KALDI_ALIASES = {"subtract_mean": "norm_means"}


def select_frontend(
    frontend_name: str | None, config_names: Sequence[str], flags: Mapping[str, str | None], audio_options: AudioOptions
) -> tuple[Frontend, AudioOptions]:
    """Return the front-end, and the audio options as the conf files amend them.

    The command line overrides the conf files, and a later file overrides an earlier one.

    Parameters
    ----------
    frontend_name : str, optional
        The value of --type.
    config_names : sequence of str
        The values of --config; see `resolve_config_path`.
    flags : mapping
        The text of each front-end flag, by option name; None if it was not given.
    audio_options : AudioOptions
        The audio options of the command line.
    """
    settings = [setting for name in config_names for setting in read_conf(resolve_config_path(name))]
    frontend_class = FRONTENDS.get_class((frontend_name or _DEFAULT_FRONTEND).lower())
    for location, name, text in settings:
        if name == "type" and not frontend_name:
            with prefix_errors(location):
                frontend_class = FRONTENDS.get_class(text.lower())

    options: dict[str, object] = {}
    audio_changes: dict[str, Any] = {}
    for location, name, text in settings:
        with prefix_errors(location):
            if name in _AUDIO_OPTIONS:
                audio_changes[name] = _AUDIO_OPTIONS[name].parse_value(text)
            elif name == "min_duration" and text.strip("0."):
                raise DataError("--min-duration would drop utterances without a message; remove it, and see --skip-bad")
            elif name not in ("type", "min_duration", *_IGNORED_OPTIONS):
                option_name = _KALDI_ALIASES.get(name, name)
                frontend_class.check_option_names([option_name])
                options[option_name] = frontend_class.list_options()[option_name].parse_value(text)
    options.update((name, text) for name, text in flags.items() if text is not None)

    vad_option_names = [name for name in options if name.startswith("vad_")]
    if vad_option_names and "vad" not in options:
        log.warning("%s has no effect without --vad", format_flag(vad_option_names[0]))
    for name, value in audio_changes.items():
        if getattr(audio_options, name) == _AUDIO_OPTIONS[name].default:
            audio_options = replace(audio_options, **{name: value})
    return create_frontend(frontend_class.name, **options), audio_options


def resolve_config_path(name: str) -> str:
    """Return the file that a value of --config denotes.

    `rp`, `rp.conf` and `conf/rp.conf` denote the shipped file, unless such a file exists in the working directory.
    """
    stem = name.removeprefix("conf/").removesuffix(".conf")
    shipped_path = get_resource_directory("conf") / f"{stem}.conf"
    is_shipped = not os.path.exists(name) and os.sep not in stem and shipped_path.exists()
    return str(shipped_path) if is_shipped else name
