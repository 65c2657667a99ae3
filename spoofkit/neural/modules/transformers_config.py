"""Building the configuration of a `transformers` model so that it cannot name code to run."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import torch

from spoofkit.errors import DataError
from spoofkit.neural.extra import require_package

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

_MAX_CAUSE_LENGTH = 120
# These entries may name code on the hub, or a library that loads some.
_CODE_ENTRIES = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")


@contextmanager
def report_invalid_settings(file_name: str) -> Iterator[None]:
    """Convert any exception of `transformers` into a `DataError` about `file_name`."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # Each check of a configuration raises its own type.
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise DataError(f"has an invalid {file_name} ({cause}); get the model again") from None


def create_config(content: Mapping[str, Any]) -> PreTrainedConfig:
    """Import `transformers`, and return the configuration whose JSON form is `content`."""
    if not torch.cuda.is_available():
        # transformers imports torch's compiler, which imports Triton if it can: 80 MB that only a GPU could use.
        cast(dict[str, object], sys.modules).setdefault("triton", None)
    require_package("transformers")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    entries = {name: value for name, value in content.items() if name[:1] != "_" and name not in _CODE_ENTRIES}
    return transformers.AutoConfig.for_model(**entries)
