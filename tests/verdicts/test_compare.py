"""`compare` with the built-in systems on real speech, and its case report."""

import contextlib
import hashlib
import html
import json
import math
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from spoofkit.dsp.shifting import PitchShifter
from spoofkit.verdicts.comparison.findings import CheckResult, ComparisonFinding
from spoofkit.verdicts.comparison.shift_correction import average_comparisons, list_shift_candidates
from spoofkit.verdicts.comparison.speaker_clusters import SpeakerClusters
from spoofkit.verdicts.comparison.wording import format_summary
from spoofkit.verdicts.shift_estimate import ShiftEstimate
from spoofkit.verification.comparison import Comparison

from support import DATA, ROOT, needs_data, run_command, run_expecting_error, write_audio, write_lines

RATE = 16000
CASE_FIELD = "<script>alert('$HOME')</script> & \"quotes\""
IMPOSTOR_FILE = "it's $(someone) else.flac"


def read_clips(speaker, kind, indices):
    paths = (DATA / f"speech/eval/{speaker}-{kind}-{index:02d}.flac" for index in indices)
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


@pytest.fixture(scope="module", autouse=True)
def ge2e_mirror(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SPOOFKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("SPOOFKIT_MIRROR", (DATA / "ge2e").as_uri())
        yield


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """One run with a report. The known and the questioned clips come from different LibriSpeech chapters."""
    directory = tmp_path_factory.mktemp("case")
    genuine = read_clips(2277, "bona", (2, 3))
    recordings = {
        "known/first.wav": read_clips(2277, "bona", (0, 1)),
        "known/second.wav": read_clips(2277, "bona", (8, 9)),
        "genuine.wav": genuine,
        IMPOSTOR_FILE: read_clips(1993, "bona", (0, 1)),
        "vocoded.wav": read_clips(2277, "S02", (0, 1)),
        "shifted.wav": np.concatenate(list(PitchShifter()([genuine], len(genuine), RATE, 4))),
    }
    with contextlib.chdir(directory):
        for path, samples in recordings.items():
            write_audio(path, samples)
        arguments = [
            "--json",
            "--html",
            "my report.html",
            "--case",
            f"Note={CASE_FIELD}",
            "known",
            *list(recordings)[2:],
        ]
        findings = json.loads(run_command("compare", "--nj", 1, *arguments).stdout)
    page = (directory / "my report.html").read_text("utf-8")
    findings_by_file = {finding["file"]: finding for finding in findings}
    return SimpleNamespace(directory=directory, arguments=arguments, findings=findings_by_file, page=page)


@needs_data
def test_genuine_pair_supports_the_same_speaker(case):
    finding = case.findings["genuine.wav"]
    assert (finding["verdict"], finding["undone_semitones"], finding["caveats"]) == ("same-speaker", None, [])
    assert finding["log_likelihood_ratio"] > math.log(10)
    assert [recording["file"] for recording in finding["known"]] == ["known/first.wav", "known/second.wav"]


@needs_data
def test_impostor_supports_a_different_speaker(case):
    finding = case.findings[IMPOSTOR_FILE]
    assert finding["verdict"] == "different-speaker"
    assert finding["log_likelihood_ratio"] < -math.log(10)


@needs_data
def test_vocoded_copy_resembles_the_known_speaker_but_gives_no_support(case):
    finding = case.findings["vocoded.wav"]
    assert finding["voice"]["log_likelihood_ratio"] > 0
    assert (finding["verdict"], finding["log_likelihood_ratio"]) == ("synthetic", 0)


@needs_data
def test_shift_of_four_semitones_is_undone(case):
    finding = case.findings["shifted.wav"]
    assert finding["pitch_shift_check"]["verdict"] == "disguised"
    assert finding["undone_semitones"] == pytest.approx(4, abs=2)
    assert finding["uncorrected_log_likelihood_ratio"] < 0 < finding["log_likelihood_ratio"]
    assert finding["verdict"].startswith("same-speaker")


@needs_data
def test_report_is_self_contained_and_identifies_files_and_models(case):
    assert "<script" not in case.page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', case.page))
    text = html.unescape(case.page)
    assert CASE_FIELD in text
    audio_paths = [*case.directory.rglob("*.wav"), case.directory / IMPOSTOR_FILE]
    model_paths = (ROOT / "spoofkit/builtin").glob("*.h5")
    for path in [*audio_paths, *model_paths]:
        assert hashlib.sha256(path.read_bytes()).hexdigest() in text, path
    for finding in case.findings.values():
        assert finding["summary"] in text
    assert "FLAC" in case.findings[IMPOSTOR_FILE]["codec"]
    assert case.findings[IMPOSTOR_FILE]["duration"] == soundfile.info(case.directory / IMPOSTOR_FILE).duration


@needs_data
def test_shell_parses_the_reported_command_to_the_original_arguments(case):
    command = html.unescape(re.search(r"<pre>(.*?)</pre>", case.page, re.DOTALL)[1])
    script = f"spoofkit() {{ printf '%s\\n' \"$@\"; }}\n{command}"
    process = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.splitlines() == ["compare", *case.arguments]


@needs_data
def test_dialogue_is_flagged_until_one_speaker_is_selected(case):
    turns = [read_clips(2277, "bona", (2, 3)), read_clips(1993, "bona", (0,)), read_clips(2277, "bona", (7,))]
    turns[1] = np.concatenate((turns[1], read_clips(1993, "bona", (2,))))
    first_end, second_end, third_end = np.cumsum([len(turn) / RATE for turn in turns])
    write_audio("call.wav", np.concatenate(turns))
    known_path = case.directory / "known/first.wav"
    [finding] = json.loads(run_command("compare", "--nj", 1, "--json", known_path, "call.wav").stdout)
    assert (finding["several_speakers"], finding["log_likelihood_ratio"]) == (True, 0)
    [second_speaker] = finding["speaker_clusters"]["second_speaker"]
    assert list(second_speaker.values()) == pytest.approx([first_end, second_end], abs=1.5)

    write_lines("call.txt", [(0, first_end, "A"), (first_end, second_end, "B"), (second_end, third_end, "A")], "\t")
    shutil.copy(known_path, "copy.wav")
    options = shlex.split("--json --skip-bad --also-known copy.wav --questioned-labels call.txt --questioned-speaker a")
    [finding] = json.loads(run_command("compare", "--nj", 1, *options, known_path, "call.wav").stdout)
    assert (finding["several_speakers"], len(finding["known"])) == (False, 1)
    assert finding["verdict"].startswith("same-speaker")


@needs_data
def test_silent_and_unreadable_recordings_get_no_ratio(case):
    write_audio("silence.wav", np.zeros(RATE))
    Path("broken.wav").write_text("not audio")
    arguments = ["--nj", 1, case.directory / "known/first.wav", "broken.wav", "silence.wav"]
    assert "--skip-bad" in run_expecting_error("compare", "--html", "report.html", *arguments)
    text = run_command("compare", "--skip-bad", *arguments).stdout
    assert re.findall(r"^(\S+): (\S+)$", text, re.MULTILINE) == [
        ("broken.wav", "unreadable"),
        ("silence.wav", "inconclusive"),
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--model", "ecapa", "clips/a.wav"], 1, "spoofkit calibrate ecapa"),
        (["--known-time", "9-3", "clips/a.wav"], 2, "does not end after its start"),
        (["--case", "Case=1", "clips/a.wav"], 2, "give --html"),
        (["--html", "notes.html", "clips/a.wav"], 1, "is not a report that `compare` wrote"),
        (["data"], 1, "has the speakers x, y"),
    ],
)
def test_invalid_arguments_change_nothing(clips, arguments, status, message):
    write_lines("notes.html", ["<p>notes</p>"])
    write_lines("data/wav.scp", [(name, clips[name].resolve()) for name in "ab"])
    write_lines("data/utt2spk", ["a x", "b y"])
    assert message in run_expecting_error("compare", "--nj", 1, *arguments, "clips/c.wav", status=status)


def test_ratios_of_candidate_shifts_are_averaged():
    candidates = list_shift_candidates(ShiftEstimate(4, 1.96))
    assert sorted(candidate.semitones for candidate in candidates) == list(range(1, 8))
    assert candidates[0] == pytest.approx((4, 1 / math.sqrt(2 * math.pi)), abs=1e-3)
    comparisons = [Comparison(None, None, llr=math.log(ratio), min_llr=-9, max_llr=9) for ratio in [101] + [1] * 6]
    assert math.exp(average_comparisons(comparisons, candidates).llr) == pytest.approx(40.9, abs=0.1)


def create_check(verdict, llr, stretches=()):
    return CheckResult(verdict, llr, ["a reason"], stretches, None, {})


NATURAL = create_check("bonafide", 3)
UNSHIFTED = create_check("original", 3)


@pytest.mark.parametrize(
    ("voice_llr", "synthesis_check", "shift_check", "expected_verdict", "expected_llr"),
    [
        (5, NATURAL, UNSHIFTED, "same-speaker", 5),
        (5, create_check("spoof", -3), UNSHIFTED, "synthetic", 0),
        (5, create_check("inconclusive", -0.1), UNSHIFTED, "inconclusive", 0),
        (5, create_check("inconclusive", 2, [(1, 3)]), UNSHIFTED, "inconclusive", 0),
        (5, create_check("inconclusive", 0.1), UNSHIFTED, "same-speaker-if-natural", 5),
        (5, create_check("inconclusive", None), UNSHIFTED, "same-speaker-if-natural", 5),
        (0.5, NATURAL, UNSHIFTED, "inconclusive", 0.5),
        (0.5, create_check("inconclusive", -0.1), UNSHIFTED, "inconclusive", 0),
        (-5, create_check("inconclusive", -0.1), UNSHIFTED, "different-speaker", -5),
        (-5, NATURAL, create_check("inconclusive", -1), "inconclusive", 0),
        (None, NATURAL, UNSHIFTED, "inconclusive", None),
    ],
)
def test_verdict_table(voice_llr, synthesis_check, shift_check, expected_verdict, expected_llr):
    recording = SimpleNamespace(clusters=SpeakerClusters(1.0))
    voice = Comparison(None, None, reason="a reason", llr=voice_llr, min_llr=-9, max_llr=9)
    finding = ComparisonFinding(recording, [recording], synthesis_check, shift_check, voice)
    assert (finding.verdict, finding.llr) == (expected_verdict, expected_llr)
    assert ("support for the same speaker" in format_summary(finding)) == expected_verdict.startswith("same-speaker")

    assert not replace(finding, cluster_llrs=[3, -3]).llr
    assert replace(finding, cluster_llrs=[3, -3], assumes_one_speaker=True).verdict == expected_verdict
    assert replace(finding, cluster_llrs=[math.copysign(3, voice_llr or 0)] * 2).verdict == expected_verdict
