"""A published Whisper checkpoint, pinned by its SHA-256, and the pooled outputs of its first layers."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from spoofkit.arrays import FloatArray, Samples
from spoofkit.caches import cache_per_command
from spoofkit.dsp.filterbanks import create_slaney_filters
from spoofkit.dsp.texture import compute_powers, compute_spectra
from spoofkit.errors import DataError
from spoofkit.io.atomic import create_binary_file
from spoofkit.io.file_types import compute_sha256
from spoofkit.neural.downloads import summarise_hub_error
from spoofkit.neural.onnx_session import create_session
from spoofkit.resources import get_cache_directory

if TYPE_CHECKING:
    import onnxruntime

log = logging.getLogger(__name__)

ENCODER_DIRECTORY_VARIABLE = "SPOOFKIT_ENCODERS"
_FILE_NAME = "model.safetensors"
_WEIGHT_PREFIX = "model.encoder."
_GRAPH_VERSION = 1  # part of the cached graph's name; raise it with any change to `whisper_graph`
_DIGEST_LENGTH = 16
_RATE = 16000
_FRAME_SIZE = 400
_FRAME_SHIFT = 160
_MEL_COUNT = 80
_INPUT_RMS = 0.1  # typical of the audio that Whisper was trained on
_DYNAMIC_RANGE = 8  # decades


class EncoderOutput(NamedTuple):
    """The `layers` and `hidden` outputs that `build_encoder_graph` describes."""

    layers: FloatArray
    hidden: FloatArray


@dataclass(frozen=True)
class PinnedEncoder:
    """The first `layer_count` layers of the Whisper in the hub's `repository`, whose file has the digest `sha256`.

    They are compiled once to a graph in the cache directory. Later runs need neither the hub nor the checkpoint.
    """

    repository: str = "openai/whisper-base"
    sha256: str = "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"
    layer_count: int = 4

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form that a model file stores."""
        return {"repository": self.repository, "sha256": self.sha256, "layers": self.layer_count}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        if not re.fullmatch("[0-9a-f]{64}", content["sha256"]):
            raise DataError("the model is damaged: its encoder has no valid SHA-256; copy or train it again")
        return cls(content["repository"], content["sha256"], int(content["layers"]))

    def encode_window(self, samples: Samples) -> EncoderOutput:
        """Return the output for up to 5 s of `samples` at 16 kHz, which have zero mean and unit variance."""
        return EncoderOutput(*_open_session(self).run(None, {"log_mels": compute_log_mels(samples)[None]}))

    def compile_graph(self) -> Path:
        """Return the path of the graph, after building it if the cache lacks it.

        Raises
        ------
        DataError
            If the checkpoint cannot be obtained, or the cache directory cannot be written.
        """
        path = (
            get_cache_directory() / f"whisper-{self.sha256[:_DIGEST_LENGTH]}-{self.layer_count}-{_GRAPH_VERSION}.onnx"
        )
        if not path.is_file():
            from spoofkit.neural.detector.whisper_graph import build_encoder_graph

            content = build_encoder_graph(self.load_weights(), self.layer_count)
            with create_binary_file(path) as stream:
                stream.write(content)
        return path

    @property
    def file_name(self) -> str:
        """The repository and the file in it."""
        return f"{self.repository}/{_FILE_NAME}"

    def load_weights(self) -> dict[str, FloatArray]:
        """Return the encoder's weights, or raise `DataError` if the published file cannot be obtained."""
        from safetensors import safe_open

        path = self._find_offline_file() or self._fetch_hub_file()
        if compute_sha256(path) != self.sha256:
            raise DataError(f"{path}: is not the published {self.file_name} (its SHA-256 differs); download it again")
        with safe_open(path, "numpy") as file:
            names = [name for name in list(file.keys()) if name.startswith(_WEIGHT_PREFIX)]
            return {name.removeprefix(_WEIGHT_PREFIX): file.get_tensor(name) for name in names}

    @property
    def _offline_path(self) -> str:
        return os.path.join(os.path.basename(self.repository), _FILE_NAME)

    def _find_offline_file(self) -> str | None:
        directory = os.environ.get(ENCODER_DIRECTORY_VARIABLE)
        if not directory:
            return None
        for relative_path in (self._offline_path, self.file_name, _FILE_NAME):
            if os.path.isfile(os.path.join(directory, relative_path)):
                return os.path.join(directory, relative_path)
        raise DataError(f"{directory}: is named by {ENCODER_DIRECTORY_VARIABLE}, but lacks {self._offline_path}")

    def _fetch_hub_file(self) -> str:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached_path = try_to_load_from_cache(self.repository, _FILE_NAME)
        if isinstance(cached_path, str):
            return cached_path
        log.info("downloading %s from the Hugging Face hub, once", self.repository)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            return str(hf_hub_download(self.repository, _FILE_NAME))
        except Exception as error:  # The client raises the exceptions of its HTTP library, which varies by release.
            raise DataError(
                f"{self.file_name}: cannot be downloaded from the Hugging Face hub ({summarise_hub_error(error)}); "
                f"if offline, get it elsewhere, save it as DIR/{self._offline_path} and set "
                f"{ENCODER_DIRECTORY_VARIABLE}=DIR"
            ) from None


def compute_log_mels(samples: Samples) -> FloatArray:
    """Return Whisper's input for `samples` of unit variance, without padding to 30 s; shape (frame_count, 80)."""
    padded = np.pad(samples * np.float32(_INPUT_RMS * _FRAME_SIZE), _FRAME_SIZE // 2, mode="reflect")
    spectra = compute_spectra(padded, _FRAME_SIZE, _FRAME_SHIFT, _FRAME_SIZE)[:-1]
    levels = np.log10(compute_powers(spectra) @ _get_mel_filters())
    return np.asarray(np.maximum(levels, levels.max() - _DYNAMIC_RANGE) / 4 + 1, np.float32)


@cache_per_command(max_size=1)
def _open_session(encoder: PinnedEncoder) -> onnxruntime.InferenceSession:
    return create_session(encoder.compile_graph())


@cache
def _get_mel_filters() -> FloatArray:
    return create_slaney_filters(_RATE, _FRAME_SIZE, _MEL_COUNT)
