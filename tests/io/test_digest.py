"""The digests that name the values in a resume cache."""

import copy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from spoofkit.runtime.resume_cache import compute_digest


@pytest.mark.parametrize(
    "create_value",
    [
        lambda: "".join(["a", "b"]),
        lambda: [1, {"key": (2.5, None)}],
        lambda: np.arange(6.0).reshape(2, 3),
        lambda: partial(np.clip, min=np.float32(1)),
        lambda: SimpleNamespace(path=Path("a/b"), names={"a", "b"}, function=np.log),
    ],
)
def test_digest_ignores_object_identity(create_value):
    value = create_value()
    assert compute_digest([value, value]) == compute_digest([create_value(), copy.deepcopy(value)])


def test_different_values_have_different_digests():
    values = [
        *(None, 1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 2}, {"1": 2}, [[1], 2], [[1, 2]], Path("1"), Path("2")),
        *(np.zeros(2), np.zeros((1, 2)), np.zeros(2, np.int64), np.ones(2), np.log, np.exp, min, max),
        *(partial(min, 1), partial(min, 2), partial(max, 1), SimpleNamespace(a=1), SimpleNamespace(a=2)),
    ]
    assert len(set(map(compute_digest, values))) == len(values)
