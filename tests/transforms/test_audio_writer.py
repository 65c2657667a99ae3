"""Scaling down audio that would clip."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from spoofkit.transforms import Audio
from spoofkit.transforms.audio_writer import write_audio


@pytest.mark.parametrize("clipped_index", [0, 2, 5])
def test_only_the_blocks_before_the_first_clipped_one_are_computed_again(clipped_index):
    rng = np.random.default_rng(clipped_index)
    blocks = [rng.uniform(-0.5, 0.5, length).astype(np.float32) for length in (900, 0, 1 << 22, 7, 0, 300)]
    blocks[clipped_index][3] = -1.5
    blocks[-1][9] = 2
    computed_indices = []

    class CountedBlocks:
        def __iter__(self):
            for index, block in enumerate(blocks):
                computed_indices.append(index)
                yield block

    written = write_audio(Path("out.wav"), Audio(CountedBlocks(), 16000))
    assert computed_indices == [*range(6), *range(clipped_index)]
    assert float(written.columns["gain"]) == 32766 / 32768 / 2
    expected = np.concatenate(blocks) * 16383.0
    assert np.abs(soundfile.read("out.wav", dtype="int16")[0] - expected).max() <= 0.501
    assert [path.name for path in Path().iterdir()] == ["out.wav"]
