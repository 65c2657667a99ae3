"""The built-in channels, copy synthesis, and the writer's clipping gain."""

import numpy as np
import pytest

from spoofkit import read_audio
from spoofkit.dsp.copy_synthesis import VOCODERS, resynthesise_speech

from support import read_numbers, read_pairs, run_command, synthesise_clip, write_audio, write_lines


@pytest.mark.parametrize("rate", [16000, 19980])
def test_mp3_preserves_length_and_alignment(rate):
    original = read_audio(write_audio("a.wav", synthesise_clip(), rate), rate)
    run_command("apply-channel", "--through", "mp3", "a.wav", "out")
    decoded = read_audio("out/wav/a.wav", rate)
    assert len(decoded) == pytest.approx(len(original), abs=1)
    assert 0.9 < np.corrcoef(original[:15000], decoded[:15000])[0, 1] < 0.9999


@pytest.mark.parametrize("step_index", [0, 1_100_000])
def test_audio_above_full_scale_is_scaled_uniformly(step_index):
    indices = np.arange(1_200_000)
    samples = np.sin(indices / 7) * np.where(indices < step_index, 0.5, 2)
    run_command("apply-channel", "--through=mono", write_audio("a.wav", samples, subtype="FLOAT"), "out")
    np.testing.assert_allclose(read_audio("out/wav/a.wav"), samples / 2, atol=1e-4)
    assert read_numbers("out/utt2gain")["a"] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("vocoder", VOCODERS)
def test_copy_synthesis_spoofs_only_bonafide_utterances(clips, vocoder):
    write_lines("data/wav.scp", [(utterance_id, clips[utterance_id]) for utterance_id in "ab"])
    write_lines("data/utt2label", ["a bonafide", "b spoof"])
    run_command("augment", "--copy-synthesis", vocoder, "data", "out")
    assert read_pairs("out/utt2label") == {"a": "bonafide", f"a-{vocoder}": "spoof", "b": "spoof"}
    original = read_audio(clips["a"])
    copy = read_audio(f"out/wav/a-{vocoder}.wav")
    assert len(copy) == len(original)
    assert copy.std() == pytest.approx(original.std(), rel=1e-3)
    assert np.corrcoef(original, copy)[0, 1] < 0.9


def test_copy_synthesis_reads_one_chunk_at_a_time():
    clip = synthesise_clip()
    blocks = iter([clip] * 61)
    chunks = resynthesise_speech(blocks, 61 * len(clip), "phase-vocoder", np.random.default_rng(0))
    assert len(next(chunks)) == 61 * len(clip) // 3
    assert len(list(blocks)) == 40
