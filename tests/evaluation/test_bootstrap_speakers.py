"""The bootstrap resamples the real speakers however a list names them, and reports when they are unknown."""

from pathlib import Path

import numpy as np
import pytest

from support import evaluate_metrics, run_command, write_lines

SPEAKER_COUNT = 12
TRIALS_PER_SPEAKER = 40
SPEAKER_INDICES = np.repeat(np.arange(SPEAKER_COUNT), TRIALS_PER_SPEAKER)
IS_POSITIVE = np.arange(len(SPEAKER_INDICES)) % 2 == 0
SCORES = np.random.default_rng(0).normal(IS_POSITIVE * np.linspace(-1, 5, SPEAKER_COUNT)[SPEAKER_INDICES])


def evaluate_with_bootstrap():
    return evaluate_metrics("--key=key", "--bootstrap=100", "scores")


def evaluate_trial_list(enrolment_template, test_template):
    """Evaluate a VoxCeleb-style list whose ids are formatted from a speaker, an index and a parity."""
    key_rows = []
    for index, speaker_index in enumerate(SPEAKER_INDICES):
        is_target = IS_POSITIVE[index]
        test_speaker_index = speaker_index if is_target else (speaker_index + 1) % SPEAKER_COUNT
        enrolment_id = enrolment_template.format(speaker=f"id{speaker_index}", index=index // 4, parity=index // 4 % 2)
        test_id = test_template.format(speaker=f"id{test_speaker_index}", index=index, parity=index // 4 % 2)
        key_rows.append((int(is_target), enrolment_id, test_id))
    write_lines("key", key_rows)
    write_lines("scores", [(*row[1:], score) for row, score in zip(key_rows, SCORES, strict=True)])
    return evaluate_with_bootstrap()


def evaluate_utterance_list(bonafide_template, spoof_template, speaker_ids=None):
    utterance_ids = [
        (bonafide_template if IS_POSITIVE[index] else spoof_template).format(
            speaker=f"id{speaker_index}", index=index, attack=index % 7
        )
        for index, speaker_index in enumerate(SPEAKER_INDICES)
    ]
    columns = {"utt": utterance_ids, "label": np.where(IS_POSITIVE, "bonafide", "spoof")}
    if speaker_ids is not None:
        columns["speaker"] = speaker_ids
    write_lines("key", [list(columns), *zip(*columns.values(), strict=True)])
    write_lines("scores", zip(utterance_ids, SCORES, strict=True))
    return evaluate_with_bootstrap()


@pytest.mark.parametrize(
    "template",
    [
        "{speaker}/video/{index}.wav",
        "wav/{speaker}/video/{index}.wav",
        "/corpus/vox1/wav/{speaker}/video{index}/1.wav",
        "/corpus/part{parity}/wav/{speaker}/video/{index}.wav",
        "D:\\corpus\\{speaker}\\video\\{index}.wav",
        "{speaker}-video-{index}",
        "vox_{speaker}_{index}",
    ],
)
def test_speakers_in_trial_ids_give_same_interval_as_speaker_ids(template):
    expected = evaluate_trial_list("{speaker}", "u{index}")
    actual = evaluate_trial_list(template, template.replace("{index}", "t{index}"))
    assert actual["bootstrap"]["over"] == "speakers"
    assert actual["intervals"] == expected["intervals"]


@pytest.mark.parametrize(
    "templates",
    [
        ("/a/b/enrol/{speaker}/video/{index}.wav", "test/{speaker}/video/{index}.wav"),
        ("/corpus/enrol/{speaker}/{index}.wav", "u{index}.wav"),
    ],
)
def test_enrolment_and_test_paths_may_differ_in_depth(templates):
    assert evaluate_trial_list(*templates)["intervals"] == evaluate_trial_list("{speaker}", "u{index}")["intervals"]


@pytest.mark.parametrize(
    "templates",
    [
        ("/corpus/real/{speaker}/{index}", "/corpus/fake/{speaker}/{index}"),
        ("real/{speaker}/{index}", "fake/A{attack}/{speaker}/{index}"),
        ("{speaker}/real/{index}", "{speaker}/fake/A{attack}/{index}"),
    ],
)
def test_speaker_directories_give_same_interval_as_speaker_column(templates):
    expected = evaluate_utterance_list("u{index}", "u{index}", [f"id{index}" for index in SPEAKER_INDICES])
    assert evaluate_utterance_list(*templates)["intervals"] == expected["intervals"]


def test_codec_suffix_of_asvspoof_2021_does_not_split_speakers():
    expected = evaluate_trial_list("{speaker}", "u{index}")
    key_rows = []
    for index, speaker_index in enumerate(SPEAKER_INDICES):
        codec = ("gsm", "alaw", "opus")[index % 3]
        label = "target" if IS_POSITIVE[index] else "nontarget"
        trial_id = f"id{speaker_index}-{codec}-sin_tx u{index}-{codec}-sin_tx"
        key_rows.append((trial_id, codec, "sin_tx bonafide", label, "notrim eval"))
    write_lines("key", key_rows)
    write_lines("scores", [(row[0], score) for row, score in zip(key_rows, SCORES, strict=True)])
    assert evaluate_with_bootstrap()["intervals"] == expected["intervals"]


def test_letter_case_does_not_split_speakers():
    speaker_ids = [f"id{index}" for index in SPEAKER_INDICES]
    expected = evaluate_utterance_list("u{index}", "u{index}", speaker_ids)
    mixed_case_ids = np.where(IS_POSITIVE, speaker_ids, np.strings.upper(speaker_ids))
    assert evaluate_utterance_list("u{index}", "u{index}", mixed_case_ids)["intervals"] == expected["intervals"]


def test_attack_directories_are_not_speakers():
    result = evaluate_utterance_list("corpus/real/{index}", "corpus/A{attack}/{index}")
    assert result["bootstrap"]["over"] == "utterances"


@pytest.mark.parametrize("placeholder", ["-", "u{index}"])
def test_partly_unknown_speakers_are_reported(placeholder):
    speaker_ids = [
        f"id{speaker_index}" if IS_POSITIVE[index] else placeholder.format(index=index)
        for index, speaker_index in enumerate(SPEAKER_INDICES)
    ]
    assert (
        evaluate_utterance_list("u{index}", "u{index}", speaker_ids)["bootstrap"]["over"] == "speakers and recordings"
    )


def test_unknown_speakers_are_reported_in_json_log_and_page():
    assert evaluate_trial_list("enrol/{index}.wav", "test/{index}.wav")["bootstrap"]["over"] == "utterances"
    assert "speakers are unknown" in run_command("eval-metrics", "--key=key", "--bootstrap=10", "scores").stderr
    run_command("report", "--nj=1", "--key=key", "--bootstrap=10", "scores", "report.html")
    assert "speakers are unknown" in Path("report.html").read_text()
