"""Audio in, audio out: noise, channels, pitch shifts, augmentation and trimming.

To add a codec or another channel, write a module here, or a plug-in file, that subclasses `ArrayTransform` (whole
arrays) or `Transform` (streams of blocks) and sets `name`. `--through NAME` then finds it in `TRANSFORMS`.
"""

from spoofkit.transforms.base import TRANSFORMS, ArrayTransform, Transform, TransformChain
from spoofkit.transforms.stream import Audio

__all__ = ["TRANSFORMS", "ArrayTransform", "Audio", "Transform", "TransformChain"]
