"""`audit`, and the measurements that it rests on."""

import json
from pathlib import Path

import numpy as np
import pytest

from spoofkit import read_audio
from spoofkit.dsp.profile import measure_profile
from spoofkit.dsp.signal_quality import measure_signal_quality
from spoofkit.operations.audit_corpus import combine_measurements
from spoofkit.reports.audit_tables import format_findings

from support import read_archive, run_command, write_audio, write_lines


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def create_burst(rng, length=9000, leading_zeros=0, trailing_zeros=0):
    return np.pad(rng.normal(0, 0.1, length), (leading_zeros, trailing_zeros)).astype(np.float32)


def write_set(name, samples_by_id, speaker_id="s"):
    """Write a data directory. Each id starts with its label, `real` or `fake`."""
    paths = {
        utterance_id: write_audio(f"{name}/{utterance_id}.wav", samples)
        for utterance_id, samples in samples_by_id.items()
    }
    write_lines(f"{name}/wav.scp", paths.items())
    write_lines(f"{name}/utt2label", [(utterance_id, utterance_id[:4]) for utterance_id in paths])
    write_lines(f"{name}/utt2spk", [(utterance_id, speaker_id) for utterance_id in paths])


def write_noise_set(rng, name, speaker_id="s"):
    write_set(name, {"real1": create_burst(rng), "fake1": create_burst(rng)}, speaker_id)


def run_audit(*set_names):
    return json.loads(run_command("audit", "--nj=1", "--json", *set_names).stdout)


def test_profile_of_padded_tone_matches_construction():
    tone = np.sin(2 * np.pi * 3000 * np.arange(16000) / 16000)
    samples = np.pad(tone * np.hanning(16000) ** 0.1, (4800, 11200))
    profile = measure_profile(np.array_split(samples.astype(np.float32), 7), 16000)
    assert profile[:3] == pytest.approx((0.3, 0.7, 2), abs=0.011)
    assert profile.level == pytest.approx(10 * np.log10(np.mean(samples**2)), abs=0.01)
    assert measure_profile([tone.astype(np.float32)], 16000).bandwidth == pytest.approx(3000, abs=150)


@pytest.mark.parametrize(("rate", "cutoff"), [(8000, 3400), (16000, 5000), (44100, 16000)])
def test_bandwidth_of_low_pass_noise_is_cutoff(rng, rate, cutoff):
    samples = np.fft.irfft(np.pad(np.fft.rfft(rng.normal(0, 0.1, rate))[:cutoff], (0, rate // 2 + 1 - cutoff)))
    bandwidth = measure_profile([samples.astype(np.float32)], rate).bandwidth
    assert bandwidth == pytest.approx(cutoff, abs=70)
    if rate == 16000:
        assert bandwidth == measure_signal_quality([samples.astype(np.float32)]).bandwidth


def test_leading_silence_shortcut_is_detected_until_trimmed(rng):
    leading_zeros = {f"real{index}": 4800 for index in range(30)} | {f"fake{index}": 0 for index in range(30)}
    write_set(
        "train", {name: create_burst(rng, 160 * rng.integers(50, 99), count) for name, count in leading_zeros.items()}
    )
    cues = run_audit("train")["sets"]["train"]["cues"]
    assert cues["leading_silence"]["eer"] == 0
    assert cues["leading_silence"]["higher_in"] == "bonafide"
    assert cues["trailing_silence"]["eer"] == 0.5
    assert "leading silence" in run_command("audit", "train").stdout.splitlines()[-1]
    run_command("trim-silence", "train", "trimmed")
    assert not any(cue["is_shortcut"] for cue in run_audit("trimmed")["sets"]["trimmed"]["cues"].values())


def test_trimming_keeps_minimum_duration(rng):
    write_set("data", {"real": create_burst(rng, 10, 8000, 8000), "fake": np.zeros(9000)})
    run_command("trim-silence", "data", "trimmed")
    run_command("extract-feats", "trimmed", "feats.h5")
    assert {name: len(features) for name, features in read_archive("feats.h5").items()} == {"fake": 54, "real": 18}


def test_shared_speakers_and_audio_are_detected_across_formats(rng):
    write_noise_set(rng, "train")
    write_noise_set(rng, "dev")
    write_audio("eval/copy.flac", (read_audio("train/fake1.wav") * 32768).astype(np.int16))
    overlaps = run_audit("train", "dev", "eval")["overlaps"]
    assert [overlap["shared_speakers"] for overlap in overlaps] == [1, 0, 0]
    assert [overlap["shared_audio"] for overlap in overlaps] == [0, 1, 0]
    assert [overlap["derived_audio"] for overlap in overlaps] == [0, 0, 0]
    assert overlaps[1]["shared_audio_examples"] == [["fake1", "copy"]]


@pytest.mark.parametrize("spelling", ["JOSÉ", "Jose\u0301", "José-speed1.1"])
def test_speaker_spellings_are_shared_speakers(rng, spelling):
    write_noise_set(rng, "train", "José")
    write_noise_set(rng, "test", spelling)
    assert run_audit("train", "test")["overlaps"][0]["shared_speakers_examples"] == ["José"]


@pytest.mark.parametrize(
    ("command", "keeps_lineage"),
    [
        ("add-noise --noise=white --snr=10", True),
        ("trim-silence", True),
        ("augment --speeds=0.9,1.1", True),
        ("augment --speeds=0.9,1.1", False),
    ],
)
def test_derived_copies_are_reported_across_sets(rng, command, keeps_lineage):
    write_set("train", {"real1": create_burst(rng, 9000, 4000), "fake1": create_burst(rng, 9000, 4000)})
    write_noise_set(rng, "unrelated", "t")
    run_command(*command.split(), "--nj=1", "train", "copies")
    if not keeps_lineage:
        Path("copies/utt2lineage").unlink()
    audit = run_audit("train", "copies", "unrelated")
    assert [overlap["derived_audio"] for overlap in audit["overlaps"]] == [2, 0, 0]
    assert run_audit("copies", "train")["overlaps"][0]["derived_audio"] == 2
    assert "train and copies share 2 recordings through derived copies" in " ".join(format_findings(audit))


def test_placeholder_speakers_of_copies_are_unknown(clips):
    run_command("augment", "--nj=1", "--speeds=0.9,1.1", "clips", "copies")
    assert run_audit("copies")["sets"]["copies"]["speakers"] == 0


def test_shard_rows_without_lineage_are_combined():
    shards = [
        {"a": [[name, "s", None, "0f", [0, 0, 1, -20, 8000]]], "b": [["z", "S", None, name, [0] * 5]]} for name in "xy"
    ]
    audit = combine_measurements(shards)
    assert audit["sets"]["a"]["repeated_audio_examples"] == [["x", "y"]]
    assert audit["overlaps"][0]["shared_speakers"] == 1
    assert audit["overlaps"][0]["derived_audio"] == 0


def test_small_set_gives_inconclusive_result(rng):
    leading_zeros = {"real1": 4800, "real2": 4800, "fake1": 0, "fake2": 0}
    write_set("small", {name: create_burst(rng, 8000, count) for name, count in leading_zeros.items()})
    report = run_command("audit", "small").stdout
    assert "too few recordings to rule out leading silence" in report
    assert "No shortcut" not in report
