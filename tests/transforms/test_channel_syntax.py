"""Options and chains in `--through`: parsing, the recorded column, draws, and the files that options name."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from spoofkit import read_audio

from support import read_pairs, run_command, run_expecting_error, snapshot_files, write_audio, write_lines

PLUGIN_SOURCE = """
from dataclasses import dataclass
from pathlib import Path

from spoofkit.transforms import ArrayTransform


@dataclass(frozen=True, kw_only=True)
class Scale(ArrayTransform):
    name = "scale"
    gain_path: Path
    invert: bool = False

    def transform_samples(self, samples, rate, rng):
        return samples * float(self.gain_path.read_text()) * (-1 if self.invert else 1)
"""


def write_impulse_response(path, reflection_gain):
    return write_audio(path, np.array([0, 0.5, 0, reflection_gain]), subtype="FLOAT")


def apply_channel(channel, audio_path, output_path, *flags):
    run_command("apply-channel", "--nj=1", "--through", channel, *flags, audio_path, output_path)


@pytest.fixture
def impulse_responses():
    for index in range(4):
        write_impulse_response(f"rirs/r{index}.wav", index / 10)


def test_chain_order_and_column(clips, impulse_responses):
    apply_channel("echo:ms=10:gain=-0.5+clip:db=6", clips["a"], "once")
    source = read_audio(clips["a"])
    echoed_samples = source - 0.5 * np.pad(source, (160, 0))[: len(source)]
    clipping_threshold = np.abs(echoed_samples).max() * 10 ** (-6 / 20)
    np.testing.assert_allclose(
        read_audio("once/wav/a.wav"), np.clip(echoed_samples, -clipping_threshold, clipping_threshold), atol=2**-15
    )
    apply_channel("room:path=rirs/r2.wav+opus", "once", "twice")
    apply_channel("4khz", "twice", "thrice")
    expected = "echo:ms=10:gain=-0.5+clip:db=6+room:path=rirs/r2.wav[r2]+opus:kbps=16+4khz"
    assert read_pairs("thrice/utt2transform") == {"a": expected}


def test_basic_channel_creates_no_transform_column(clips):
    apply_channel("4khz", clips["a"], "out")
    assert not Path("out/utt2transform").exists()


def test_draws_depend_only_on_seed_and_id(clips, impulse_responses):
    ids = [f"u{index}" for index in range(12)]
    for directory, selected_ids, label in (("all", ids, "bonafide"), ("part", ids[5:], "spoof")):
        write_lines(f"{directory}/wav.scp", [(utterance_id, clips["a"]) for utterance_id in selected_ids])
        write_lines(f"{directory}/utt2label", [(utterance_id, label) for utterance_id in selected_ids])
    channel = "room:path=rirs+room:path=rirs"
    apply_channel(channel, "all", "first")
    apply_channel(channel, "part", "second", "--nj=2")
    apply_channel(channel, "all", "reseeded", "--seed=1")
    entries = read_pairs("first/utt2transform")
    assert read_pairs("second/utt2transform").items() < entries.items()
    assert Path("second/wav/u7.wav").read_bytes() == Path("first/wav/u7.wav").read_bytes()
    assert read_pairs("reseeded/utt2transform") != entries
    assert any(len(set(entry.split("+"))) == 2 for entry in entries.values())
    assert set(read_pairs("first/utt2room").values()) == {"r0", "r1", "r2", "r3"}


def test_noise_stage_equals_add_noise(clips):
    apply_channel(f"noise:path={clips['b']}:snr=5", clips["a"], "channel")
    run_command("add-noise", "--nj=1", "--noise", clips["b"], "--snr=5", clips["a"], "noise")
    for name in ("wav/a.wav", "utt2snr", "utt2noise"):
        assert Path("channel", name).read_bytes() == Path("noise", name).read_bytes()


def test_augment_names_copies_by_channel(clips, impulse_responses):
    channels = "4khz,room:path=rirs/r1.wav+opus:kbps=14,noise:snr=5"
    run_command("augment", "--nj=1", "--through", channels, "--sample-frequency=8000", clips["a"], "out")
    assert read_pairs("out/utt2transform") == {
        "a": "-",
        "a-4khz": "4khz",
        "a-room-r1+opus-kbps14": "room:path=rirs/r1.wav[r1]+opus:kbps=14",
        "a-noise-snr5": "noise:snr=5:sample_frequency=8000[white]",
    }


def test_augment_rejects_channels_with_duplicate_names(clips, impulse_responses):
    shutil.copytree("rirs", "other/rirs")
    message = run_expecting_error("augment", "--through=room:path=rirs,room:path=other/rirs", "clips", "out")
    assert "both called room-rirs" in message


def test_backslash_escapes_separators_in_path(clips):
    write_impulse_response("a+b, c:d/hall.wav", 0.1)
    apply_channel(r"room:path=a\+b\, c\:d", clips["a"], "out")
    assert Path("out/utt2transform").read_text().split() == ["a", "room:path=a+b,_c:d[hall]"]


@pytest.mark.parametrize(
    ("channel", "status", "message"),
    [
        ("opus+", 2, "'' is not one of"),
        ("opus,gsm", 2, "join its transforms with `+`"),
        ("opus:14", 2, "opus has no option '14'; it takes kbps=VALUE"),
        ("gsm:kbps=13", 2, "it takes none"),
        ("opus:kbps", 2, "needs one value"),
        ("opus:kbps=8:kbps=9", 2, "needs one value"),
        ("opus:kbps=14k", 2, "'14k', but must be a number"),
        ("room", 2, "room needs the option path"),
        ("noise", 2, "noise needs the option snr"),
        ("opus:kbps=14000", 1, "must be from 6 to 256"),
        ("echo:gain=nan", 1, "must be from -1 to 1"),
        ("noise:snr=inf", 1, "must be from -60 to 100"),
        ("mp3:kbps=20", 1, "must be one of 8, 16, 24"),
        ("g711:law=u", 1, "must be mu or a"),
        ("noise:snr=0:path=white", 1, "white: no such file or directory"),
        ("room:path=silent.wav", 1, "the impulse response is silent"),
    ],
)
def test_invalid_channel_is_rejected(clips, channel, status, message):
    write_audio("silent.wav", np.zeros(100))
    arguments = ["--nj=1", "--skip-bad", "--through", channel, "clips", "out"]
    assert message in run_expecting_error("apply-channel", *arguments, status=status)


@pytest.mark.parametrize("command", ["apply-channel", "augment"])
@pytest.mark.parametrize("channel", ["room:path=out", "noise:snr=0:path=out/wav/a.wav"])
def test_option_path_is_not_overwritten(clips, command, channel):
    apply_channel("mono", clips["a"], "out")
    assert "input" in run_expecting_error(command, "--nj=1", "--through", channel, clips["b"], "out")


@pytest.mark.parametrize("command", ["apply-channel", "augment"])
def test_step_reruns_when_response_changes(clips, impulse_responses, command):
    def run_step():
        run_command("step", "stamps", command, "--nj=1", "--through=gsm+room:path=rirs", clips["a"], "out")
        return {path: state for path, state in snapshot_files().items() if path.parent == Path("out/wav")}

    first_states = run_step()
    assert run_step() == first_states
    write_impulse_response("rirs/r3.wav", -0.4)
    assert run_step() != first_states


def test_merge_rejects_shards_with_different_responses(clips, impulse_responses):
    apply_channel("room:path=rirs", "clips", "first", "--shard=1/2")
    apply_channel("room:path=rirs", "clips", "second", "--shard=2/2")
    run_command("merge", "first", "second", "merged")
    write_impulse_response("rirs/r4.wav", -0.4)
    apply_channel("room:path=rirs", "clips", "second", "--shard=2/2")
    run_expecting_error("merge", "first", "second", "mixed")


def test_plugin_takes_options(clips, monkeypatch):
    Path("scale.py").write_text(PLUGIN_SOURCE)
    Path("gain.txt").write_text("2")
    monkeypatch.setenv("SPOOFKIT_PLUGINS", "scale.py")
    apply_channel("scale:gain-path=gain.txt:invert=true", clips["a"], "out")
    assert np.array_equal(read_audio("out/wav/a.wav"), -2 * read_audio(clips["a"]))
