"""Random streams that depend on the seed and on names, never on list order or job count."""

import hashlib

import numpy as np


def create_rng(seed: int, *names: str) -> np.random.Generator:
    """Return the generator for `seed` and `names`, such as a purpose and an utterance id.

    The names select the stream, so changing one in the source changes results.
    """
    digest = hashlib.sha256("\0".join((str(seed), *names)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest, "little"))
