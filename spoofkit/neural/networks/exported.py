"""A countermeasure that `torch.export.save` wrote."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, override

from spoofkit.errors import DataError
from spoofkit.neural.classifier_spec import MAX_SEGMENT_SECONDS, ClassifierSpec
from spoofkit.neural.network_spec import Weights
from spoofkit.neural.options import EmbeddingOptions, PretrainedSettings

if TYPE_CHECKING:
    from spoofkit.neural.modules.exported import ExportedModule

PROGRAM_NAME = "exported_program"
"""The entry of the state dict that holds the graph and its settings, as the bytes of a JSON object."""
INPUT_PREFIX = "input_"
"""Precedes the graph's name for a weight in the state dict."""
EXPORT_REMEDY = "export a float32 module with plain tensors by a current torch.export, or give the module as a plug-in"


class ExportedSpec(ClassifierSpec["ExportedModule"]):
    """The file's extra files `labels` and `sample_rate` give the order of the logits and the sample rate."""

    name = "exported"
    option_names = ("first_window",)
    is_trainable = False

    @override
    def list_architectures(self) -> Sequence[str]:
        return []

    @override
    def create_module(self, architecture: str) -> ExportedModule:
        raise DataError("an exported program cannot be trained; give its module as a plug-in")

    @override
    def list_signature_names(self) -> Sequence[str]:
        return [PROGRAM_NAME]

    @override
    def read_pretrained_settings(
        self, weights_path: str, weights: Weights, options: EmbeddingOptions
    ) -> PretrainedSettings:
        module = self.restore_module(weights, {})
        if options.first_window and not module.window_length:
            raise DataError("takes any length, and --first-window is for a network with a fixed one; omit it")
        return PretrainedSettings({"sample_frequency": module.sample_rate})

    @override
    def restore_module(self, weights: Weights, config: Mapping[str, object]) -> ExportedModule:
        from spoofkit.neural.modules.exported import ExportedModule

        return ExportedModule(weights)

    @override
    def list_bonafide_flags(self, module: ExportedModule) -> Sequence[bool]:
        return module.bonafide_flags

    @override
    def get_window_length(self, module: ExportedModule) -> int | None:
        return module.window_length

    @override
    def get_max_segment_length(self, module: ExportedModule) -> int | None:
        default_length = MAX_SEGMENT_SECONDS * module.sample_rate
        return min(module.max_length or default_length, default_length)
