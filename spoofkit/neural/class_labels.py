"""The labels of a classifier's logits, and their reduction to a spoof logit and a bona fide logit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spoofkit.errors import DataError, format_truncated_list
from spoofkit.labels import LABELS, POSITIVE, SPEAKER_LABELS, SPOOF, normalise_label

if TYPE_CHECKING:
    from torch import Tensor

_CLASS_BY_LABEL = {
    **{label: class_ for label, class_ in LABELS.items() if label not in SPEAKER_LABELS},
    **dict.fromkeys(("authentic", "humanvoice"), POSITIVE),
    **dict.fromkeys(("deepfake", "synthetic", "ai", "aivoice", "aigenerated"), SPOOF),
}


def parse_class_labels(labels: Sequence[object], setting_name: str) -> tuple[bool, ...]:
    """Return whether each of `labels`, which name a classifier's logits in order, means bona fide.

    Raises
    ------
    DataError
        If a label is unknown, or several labels all mean the same. The message names `setting_name`.
    """
    classes = [_CLASS_BY_LABEL.get(normalise_label(str(label))) for label in labels]
    if not classes or None in classes or (len(classes) > 1 and len(set(classes)) == 1):
        raise DataError(
            f"{setting_name} is [{format_truncated_list(list(map(repr, labels)))}], which does not say which logit is "
            "bona fide; name the logits 'spoof' and 'bonafide', in the order in which the model returns them"
        )
    return tuple(class_ == POSITIVE for class_ in classes)


def reduce_logits(logits: object, bonafide_flags: Sequence[bool], batch_size: int) -> Tensor:
    """Return the log-sum-exp of the spoof and of the bona fide `logits`, shape (batch_size, 2).

    `bonafide_flags` is the result of `parse_class_labels`. With one label, the logit of the other class is 0.

    Raises
    ------
    DataError
        Unless `logits` is a float tensor of shape (batch_size, label_count), apart from axes of size 1.
    """
    import torch

    label_count = len(bonafide_flags)
    shape = (batch_size, label_count)
    requirement = f"it must return a float tensor with one logit per label, shape {shape}"
    if not isinstance(logits, torch.Tensor):
        raise DataError(f"forward returns a {type(logits).__name__}; {requirement}")
    if logits.squeeze().shape != tuple(size for size in shape if size != 1) or not logits.is_floating_point():
        raise DataError(f"forward returns {logits.dtype} of shape {tuple(logits.shape)}; {requirement}")
    rows = logits.float().reshape(shape)
    groups = [[index for index, flag in enumerate(bonafide_flags) if flag == target] for target in (False, True)]
    columns = [rows[:, group].logsumexp(dim=1) if group else rows.new_zeros(batch_size) for group in groups]
    return torch.stack(columns, dim=1)
