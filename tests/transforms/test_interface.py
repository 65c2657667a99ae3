"""The `Transform` interface: serialisation, chains and plug-ins."""

import json
from pathlib import Path

import numpy as np
import pytest

from spoofkit import DataError, read_audio
from spoofkit.dsp.shifting import PitchShifter
from spoofkit.io.datadir import Utterance
from spoofkit.transforms import TRANSFORMS, Audio, Transform, TransformChain
from spoofkit.transforms.additive_noise import AdditiveNoise
from spoofkit.transforms.copy_synthesis import CopySynthesis
from spoofkit.transforms.disguise import SimulatedDisguise
from spoofkit.transforms.noise_sources import NoiseSource
from spoofkit.transforms.pitch_shift import PitchShift
from spoofkit.transforms.speed import SpeedPerturbation

from support import read_numbers, read_pairs, run_command, run_expecting_error

PLUGIN_SOURCE = """
import numpy as np

from spoofkit.transforms import ArrayTransform


class Reverse(ArrayTransform):
    name = "reverse"

    def transform_samples(self, samples, rate, rng):
        return samples[::-1]


class RandomLevel(ArrayTransform):
    name = "random-level"

    def transform_samples(self, samples, rate, rng):
        return samples * rng.uniform(100, 200)


class Stereo(ArrayTransform):
    name = "stereo"

    def transform_samples(self, samples, rate, rng):
        return np.column_stack((samples, samples))


class NotFinite(ArrayTransform):
    name = "not-finite"

    def transform_samples(self, samples, rate, rng):
        return np.append(samples, np.nan)
"""


@pytest.fixture
def plugin(monkeypatch):
    Path("effects.py").write_text(PLUGIN_SOURCE)
    monkeypatch.setenv("SPOOFKIT_PLUGINS", "effects.py")


def test_every_builtin_round_trips_through_json():
    members = (
        *(TRANSFORMS.get_class(name)() for name in ("4khz", "mono", "mp3", "resampling")),
        *(TRANSFORMS.get_class(name)() for name in ("opus", "aac", "gsm", "g711", "g722")),
        *(TRANSFORMS.get_class(name)() for name in ("echo", "compress", "clip", "loudness", "denoise", "rawboost")),
        TRANSFORMS.get_class("room")(responses=(Utterance("hall", "hall.wav"),), seed=3),
        AdditiveNoise(snr=3, seed=7, source=NoiseSource("recorded", (Utterance("n", "n.wav", 1.0, 2.0),))),
        SpeedPerturbation(factor=0.9),
        PitchShift(semitones=-2, shifter=PitchShifter("vocoder").randomise_settings(np.random.default_rng(0))),
        CopySynthesis(vocoders=("pulses", "griffin-lim")),
        SimulatedDisguise(preset="bite-block"),
    )
    chain = TransformChain(transforms=members)
    assert sorted(transform.name for transform in (chain, *members)) == TRANSFORMS.list_names()
    assert Transform.from_dict(json.loads(json.dumps(chain.to_dict()))) == chain


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (SpeedPerturbation(factor=0.9), {"type": "speed", "options": {"seed": 0, "factor": 0.9}}),
        (
            CopySynthesis(vocoders=("pulses",)),
            {"type": "copy-synthesis", "options": {"seed": 0, "vocoders": ("pulses",)}},
        ),
        (
            SimulatedDisguise(preset="bite-block"),
            {"type": "simulated-disguise", "options": {"seed": 0, "preset": "bite-block"}},
        ),
    ],
)
def test_option_names_are_stable(transform, expected):
    assert transform.to_dict() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"type": "amr"}, "unknown transform 'amr'"),
        ({"type": "reverse", "plugin": "effects.py"}, "plug-in effects.py"),
        ({"type": "speed"}, "factor"),
        ({"type": "mp3", "options": {"colour": 1}}, "colour"),
        ({"type": "noise", "options": {"snr": 0, "kind": "pink"}}, "pink"),
    ],
)
def test_from_dict_rejects_invalid_content(content, message):
    with pytest.raises(DataError, match=message):
        Transform.from_dict(content)


def test_chain_applies_members_in_order():
    """The tone passes the band limit at 3 kHz, but not after it was raised to 6 kHz."""
    tone = (np.sin(2 * np.pi * 3000 / 16000 * np.arange(16000)) * np.hanning(16000)).astype(np.float32)
    members = (TRANSFORMS.get_class("4khz")(), SpeedPerturbation(factor=2))
    levels = []
    for transforms in (members, members[::-1]):
        result = TransformChain(transforms=transforms)(Audio([tone], 16000), "tone")
        levels.append(np.concatenate(list(result.blocks)).std())
    assert levels == pytest.approx([tone.std(), 0], abs=1e-3)


@pytest.mark.parametrize("name", ["speed", "amr"])
def test_through_rejects_name_that_is_no_channel(clips, name):
    message = run_expecting_error("apply-channel", "--through", name, "clips", "out", status=2)
    names = "4khz, aac, clip, compress, denoise, echo, g711, g722, gsm, loudness, mono, mp3, noise, opus, rawboost"
    assert f"{names}, resampling, room." in message


def test_plugin_transform_is_applied_and_recorded(clips, plugin):
    run_command("augment", "--through=reverse,4khz", clips["a"], "once")
    assert np.array_equal(read_audio("once/wav/a-reverse.wav"), read_audio(clips["a"])[::-1])
    assert read_pairs("once/utt2plugin") == {"a": "-", "a-4khz": "-", "a-reverse": "effects.py:reverse"}
    run_command("apply-channel", "--through=reverse", "once", "twice")
    assert np.array_equal(read_audio("twice/wav/a-reverse.wav"), read_audio(clips["a"]))
    assert read_pairs("twice/utt2plugin")["a-reverse"] == "effects.py:reverse+effects.py:reverse"


def test_plugin_result_is_seeded_and_scaled_down(clips, plugin):
    gains = []
    for audio_path, seed in (("clips", 0), (clips["b"], 0), (clips["b"], 1)):
        run_command("apply-channel", "--through=random-level", "--seed", seed, audio_path, "out")
        gains.append(read_numbers("out/utt2gain")["b"])
        assert np.abs(read_audio("out/wav/b.wav")).max() == 32766 / 32768
    assert gains[0] == gains[1] != gains[2]


@pytest.mark.parametrize(("name", "message"), [("stereo", "shape (16000, 2)"), ("not-finite", "NaN or infinite")])
def test_invalid_plugin_result_is_rejected(clips, plugin, name, message):
    result = run_command("apply-channel", "--through", name, clips["a"], "out", status=1)
    assert message in result.stderr
    assert not Path("out").exists()
