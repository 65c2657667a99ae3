"""The device that networks run on. Importing this module does not import torch."""

from typing import NamedTuple

from spoofkit.errors import DataError
from spoofkit.neural.extra import require_package

DEFAULT_CPU_BATCH_SIZE = 1
DEFAULT_GPU_BATCH_SIZE = 32
PRECISIONS = ("auto", "float32", "float16")
_MAX_CAUSE_LENGTH = 120


class DeviceOptions(NamedTuple):
    """Where networks run.

    Attributes
    ----------
    device : str
        A torch device name, or "auto" for a CUDA device if there is one.
    batch_size : int, optional
        Inputs per forward pass. The default depends on the device.
    precision : str
        "float32"; "float16" for mixed precision in a network whose `NetworkSpec.supports_float16` is true; or "auto",
        which is "float16" on a CUDA device.
    """

    device: str = "cpu"
    batch_size: int | None = None
    precision: str = "float32"

    def resolve_device(self) -> DeviceOptions:
        """Return these options with each "auto" and the default batch size replaced by their values.

        Raises
        ------
        DataError
            If torch is not installed or the device is not available.
        """
        device = _select_device(self.device)
        default_batch_size = DEFAULT_CPU_BATCH_SIZE if device == "cpu" else DEFAULT_GPU_BATCH_SIZE
        default_precision = "float16" if device.startswith("cuda") else "float32"
        precision = default_precision if self.precision == "auto" else self.precision
        return DeviceOptions(device, self.batch_size or default_batch_size, precision)


def _select_device(device: str) -> str:
    require_package("torch")
    import torch

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        return device
    try:
        torch.zeros(1, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:_MAX_CAUSE_LENGTH]
        raise DataError(f"--device {device}: {cause}; use --device cpu") from None
    torch.backends.cudnn.allow_tf32 = False  # TF32 has a 10-bit mantissa, so scores would differ from the CPU's.
    torch.backends.cuda.enable_cudnn_sdp(False)  # That attention kernel is compiled again for each length.
    return device
