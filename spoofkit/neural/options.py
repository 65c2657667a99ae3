"""The value types of the `NetworkSpec` interface."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self, cast

DEFAULT_LAYERS = (3,)

type FrontendOptions = Mapping[str, bool | int | float | str]
"""Flags of `extract-feats`, with underscores for dashes."""


class Task(Enum):
    """What a network is trained for. It selects the labels and the loss, and whether `score` accepts the network."""

    COUNTERMEASURE = auto()
    SPEAKER_VERIFICATION = auto()
    REPRESENTATION = auto()  # The network is trained elsewhere, and gives embeddings for a back-end.


@dataclass(frozen=True)
class TrainingDefaults:
    """The defaults of `train-nnet` for one network.

    Attributes
    ----------
    crop_seconds : float
        The duration of a training example, unless the network has a `window_length`.
    batch_size : int
        Crops per optimiser step.
    learning_rate, fine_tuning_rate : float
        The peak learning rate from random weights, and with `--init`.
    head_rate_factor : float
        The learning rate of `out_layer`, as a multiple of that of the other layers.
    uses_mixed_precision : bool
        Train in bfloat16 on a GPU that supports it.
    """

    crop_seconds: float = 2.0
    batch_size: int = 32
    learning_rate: float = 1e-3
    fine_tuning_rate: float = 1e-4
    head_rate_factor: float = 1.0
    uses_mixed_precision: bool = False


@dataclass(frozen=True)
class EmbeddingOptions:
    """The options of `extract-embeddings` that change an embedding. `NetworkSpec.option_names` selects among them.

    Attributes
    ----------
    first_window : bool
        Embed only the first window of an utterance.
    layers : tuple of int
        The indices of the layers to pool, ascending.
    with_deltas : bool
        Append the root mean square of each dimension's frame-to-frame difference.
    """

    first_window: bool = False
    layers: tuple[int, ...] = DEFAULT_LAYERS
    with_deltas: bool = False

    def to_dict(self, option_names: Collection[str]) -> dict[str, object]:
        """Return the options `option_names` as the JSON object that files store."""
        content = {"first_window": self.first_window, "layers": list(self.layers), "with_deltas": self.with_deltas}
        return {name: content[name] for name in option_names}

    @classmethod
    def from_dict(cls, content: Mapping[str, object]) -> Self:
        """Invert `to_dict`. An absent option has its default."""
        layers = cast(Collection[int], content.get("layers", DEFAULT_LAYERS))
        return cls(bool(content.get("first_window")), tuple(layers), bool(content.get("with_deltas")))


@dataclass(frozen=True)
class PretrainedSettings:
    """What the settings files beside a checkpoint specify.

    Attributes
    ----------
    frontend_options : mapping
        The options of the front-end that the weights were trained with.
    config : mapping
        JSON values that `NetworkSpec.restore_module` needs in addition to the weights.
    """

    frontend_options: FrontendOptions = field(default_factory=dict)
    config: Mapping[str, object] = field(default_factory=dict)
