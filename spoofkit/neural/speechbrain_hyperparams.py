"""Reading the front-end of an ECAPA-TDNN from SpeechBrain's `hyperparams.yaml`.

The file is parsed to YAML nodes. The Python objects that its tags name are never constructed.
"""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from spoofkit.errors import DataError, prefix_errors
from spoofkit.features import create_frontend
from spoofkit.neural.extra import require_package
from spoofkit.neural.options import FrontendOptions

if TYPE_CHECKING:
    import yaml

_REFERENCE = re.compile(r"<(\w+)>")
_REMEDY = "compute the embeddings with SpeechBrain, and import them with `spoofkit copy-feats`"

# For each argument of `Fbank` that is applied: the option of `ecapa-fbank`, and SpeechBrain's default.
_FBANK_OPTIONS = {
    "sample_rate": ("sample_frequency", 16000),
    "n_mels": ("num_mel_bins", 40),
    "n_fft": ("fft_size", 400),
    "win_length": ("frame_length", 25.0),
    "hop_length": ("frame_shift", 10.0),
    "f_min": ("low_freq", 0.0),
    "f_max": ("high_freq", 0.0),
}
_FBANK_FIXED = {"deltas": False, "context": False, "requires_grad": False, "filter_shape": "triangular"}
_FBANK_IGNORED = ("left_frames", "right_frames", "param_change_factor", "param_rand_factor")

_NORMALISATION_KEYS = ("mean_var_norm", "mean_var_norm_input")
_NORMALISATION_DEFAULTS = {"norm_type": "global", "std_norm": True}
_NORMALISATION_FIXED = {"norm_type": "sentence", "mean_norm": True, "std_norm": False, "length_dim": 1}
_NORMALISATION_IGNORED = (
    "avg_factor",
    "requires_grad",
    "update_until_epoch",
    "avoid_padding_norm",
    "epsilon",
    "device",
)

_NETWORK_FIXED = {
    "activation": "torch.nn.ReLU",
    "kernel_sizes": [5, 3, 3, 3, 1],
    "dilations": [1, 2, 3, 4, 1],
    "groups": [1, 1, 1, 1, 1],
    "res2net_scale": 8,
    "global_context": True,
}
# The sizes are read from the weights.
_NETWORK_IGNORED = ("input_size", "channels", "attention_channels", "se_channels", "lin_neurons", "dropout", "device")


class _Hyperparams:
    """The top-level entries of the file `path`, with `!ref <key>` resolved on access."""

    def __init__(self, path: str) -> None:
        require_package("yaml")
        import yaml

        with open(path, "rb") as file:
            try:
                root = yaml.compose(file, yaml.SafeLoader)
            except yaml.YAMLError as error:
                raise DataError(f"is not valid YAML ({' '.join(str(error).split())}); get the model again") from None
        self.nodes = _list_entries(root)

    def read_value(self, node: yaml.Node) -> object:
        """Return the plain value of `node`. A value that needs Python to evaluate is returned as its source text."""
        import yaml

        node = self._resolve_reference(node)
        if isinstance(node, yaml.SequenceNode):
            return list(map(self.read_value, node.value))
        if node.tag.startswith("!") or not isinstance(node, yaml.ScalarNode):
            return node.tag.removeprefix("!name:") if not node.value else f"{node.tag} {node.value}"
        return yaml.SafeLoader("").construct_object(node)

    def read_arguments(self, key: str, class_name: str) -> dict[str, object]:
        """Return the keyword arguments of the entry `key`, which must construct SpeechBrain's `class_name`."""
        node = self._resolve_reference(self.nodes[key])
        entries = _list_entries(node)
        has_positional_arguments = bool(node.value) and not entries
        if not re.fullmatch(rf"!new:speechbrain\..*\.{class_name}", node.tag) or has_positional_arguments:
            raise DataError(
                f"{key} is {node.tag}, and only {class_name} with keyword arguments is supported; {_REMEDY}"
            )
        return {name: self.read_value(value) for name, value in entries.items()}

    def _resolve_reference(self, node: yaml.Node) -> yaml.Node:
        for _ in self.nodes:  # A longer chain of references would be a cycle.
            match = _REFERENCE.fullmatch(node.value) if node.tag in ("!ref", "!copy") else None
            if not match or match[1] not in self.nodes:
                break
            node = self.nodes[match[1]]
        return node


def read_frontend_options(path: str) -> FrontendOptions:
    """Return the options of the `ecapa-fbank` front-end that the `hyperparams.yaml` file `path` specifies.

    Raises
    ------
    DataError
        If a setting of the features, their normalisation or the network cannot be applied. The message names it.
    """
    with prefix_errors(path):
        hyperparams = _Hyperparams(path)
        if "embedding_model" in hyperparams.nodes:
            arguments = hyperparams.read_arguments("embedding_model", "ECAPA_TDNN")
            _check_arguments("embedding_model", arguments, _NETWORK_FIXED, _NETWORK_IGNORED)
            if "compute_features" not in hyperparams.nodes:
                raise DataError(f"has no compute_features, so the front-end is unknown; {_REMEDY}")
        for key in _NORMALISATION_KEYS:
            if key in hyperparams.nodes:
                arguments = _NORMALISATION_DEFAULTS | hyperparams.read_arguments(key, "InputNormalization")
                _check_arguments(key, arguments, _NORMALISATION_FIXED, _NORMALISATION_IGNORED)
        options: dict[str, float] = {}
        if "compute_features" in hyperparams.nodes:
            options = _convert_fbank_arguments(hyperparams.read_arguments("compute_features", "Fbank"))
        _check_sample_rates(hyperparams, options.get("sample_frequency", _FBANK_OPTIONS["sample_rate"][1]))
        return options


def _list_entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    import yaml

    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _check_arguments(
    key: str, arguments: Mapping[str, object], fixed_values: Mapping[str, object], free_names: Collection[str]
) -> None:
    for name, value in arguments.items():
        if name in free_names:
            continue
        if name not in fixed_values:
            raise DataError(f"{key} has the unsupported argument {name}; {_REMEDY}")
        if value != fixed_values[name]:
            raise DataError(f"{key} has {name}={value}, and only {fixed_values[name]} is supported; {_REMEDY}")


def _convert_fbank_arguments(arguments: Mapping[str, object]) -> dict[str, float]:
    _check_arguments("compute_features", arguments, _FBANK_FIXED, (*_FBANK_OPTIONS, *_FBANK_IGNORED))
    options: dict[str, float] = {}
    for name, (option_name, default) in _FBANK_OPTIONS.items():
        value = default if arguments.get(name) is None else arguments[name]
        if not isinstance(value, int | float):
            raise DataError(f"compute_features has {name}={value}; write it as a number")
        options[option_name] = type(default)(value)

    # SpeechBrain rounds a duration to whole samples, whereas a front-end truncates it.
    samples_per_millisecond = options["sample_frequency"] / 1000
    for option_name in ("frame_length", "frame_shift"):
        sample_count = round(samples_per_millisecond * options[option_name])
        if int(options["sample_frequency"] * options[option_name] / 1000) != sample_count:
            options[option_name] = (sample_count + 0.5) / samples_per_millisecond
    if options["fft_size"] % 2:
        raise DataError(f"compute_features has n_fft={options['fft_size']}, and only even sizes are supported")
    with prefix_errors("compute_features"):
        frontend = create_frontend("ecapa-fbank", **options)
    if frontend.framing.length % 2:
        raise DataError(f"compute_features has a win_length of an odd number of samples; {_REMEDY}")
    if frontend.framing.length == options["fft_size"]:
        del options["fft_size"]  # The default gives the same size, and keeps archives of default features compatible.
    return options


def _check_sample_rates(hyperparams: _Hyperparams, fbank_rate: float) -> None:
    """SpeechBrain does not pass the audio's sample rate to `Fbank`, so the two may disagree."""
    rates = {}
    if "sample_rate" in hyperparams.nodes:
        rates["sample_rate"] = hyperparams.read_value(hyperparams.nodes["sample_rate"])
    if "audio_normalizer" in hyperparams.nodes:
        arguments = hyperparams.read_arguments("audio_normalizer", "AudioNormalizer")
        rates["the sample_rate of audio_normalizer"] = arguments.get("sample_rate", _FBANK_OPTIONS["sample_rate"][1])
    for name, rate in rates.items():
        if rate != fbank_rate:
            raise DataError(f"{name} is {rate}, but compute_features has sample_rate={fbank_rate}; {_REMEDY}")
