"""Invalid and ambiguous lists give errors that name the cause, and `ColumnChoices` resolves the ambiguous ones."""

import pytest

from spoofkit.errors import DataError
from spoofkit.io.trials import ColumnChoices, check_two_classes, read_key, read_scores
from spoofkit.labels import NONTARGET, POSITIVE, SPOOF

from support import run_expecting_error, write_lines


@pytest.mark.parametrize(
    ("key", "scores", "message"),
    [
        ("a real|b fake|a real", "a 1|b 0", "lines 1, 3"),
        ("a real|b fake", "a 1|b 0|b 2", "lines 2, 3"),
        ("a real|b fake|c maybe", "a 1|b 0|c 0", "'maybe' (line 3)"),
        ("a real|b fake|audio maybe|d fake", "a 1|b 0", "'maybe' (line 3)"),
        ("a real|b fake|c fake|d fake", "a 1|b 0", "no score for 2 of the 4 in key: c, d"),
        ("a real|b fake", "a 1|b nan", "NaN or infinity in 1 score: b"),
        ("a real|b fake|c fake", "a 1|b 0|c oops", "'oops' (line 3)"),
        ("a real|b fake|c fake", "a,1|b,0|c,0,5", "line 3: has 3 columns"),
        ("a real|b fake|c fake", "utt,score|a,1|b,|c,0", "line 3: the score cell is empty"),
        ("utt,label|a,real|,fake", "a 1|b 0", "line 3: the utt cell is empty"),
        ("a real|b real", "a 1|b 0", "only one class"),
        ("a real|b fake", "", "empty"),
        ("filename,label", "a 1|b 2", "no rows"),
        ("a 0|b 1", "a 1|b 2", "labels 0 and 1"),
        ("b.wav,real|b.mp3,fake", "b 1|c 2", "two files have that name"),
        ("real/1.wav real|fake/1.wav fake", "1 0.5|2 0.2", "fake/1.wav and real/1.wav"),
        ("a real|b fake", "x/a 1|y/a 2|x/b 0", "x/a and y/a"),
    ],
)
def test_invalid_lists(key, scores, message):
    write_lines("key", key.split("|"))
    assert message in run_expecting_error("eval-metrics", "--key", "key", write_lines("scores", scores.split("|")))


@pytest.mark.parametrize(
    ("text", "message", "choices"),
    [
        ("a 1|b 0|c 0", "column 2 has the labels 0 and 1.*--positive-label", ColumnChoices(positive_label="1")),
        ("file,label|a,0|b,1|c,1", "labels 0 and 1.*--positive-label", ColumnChoices(positive_label="0")),
        ("file,label|a,True|b,False|c,False", "false and true", ColumnChoices(positive_label="true")),
        ("a,natural|b,tts|c,tts", "--positive-label", ColumnChoices(positive_label="natural")),
        ("a real real|b real fake|c fake fake", "columns 2 and 3 .*--label-column", ColumnChoices(label_column=3)),
        ("s a real real|s b fake real|s c fake fake", "columns 3 and 4", ColumnChoices(label_column="3")),
        (
            "file,label,ground_truth|a,real,real|b,real,fake|c,fake,fake",
            r"2 \(`label`\) and 3 \(`ground_truth`\)",
            ColumnChoices(label_column="Ground truth"),
        ),
        ("utt,first,second|a,1,0|b,0,1|c,1,1", "first.*second.*--label-column", ColumnChoices("second", None, "0")),
        ("file,prediction|a,real|b,fake|c,fake", "prediction.*--label-column", ColumnChoices("prediction")),
    ],
)
def test_ambiguous_labels_require_a_choice(text, message, choices):
    write_lines("key", text.split("|"))
    with pytest.raises(DataError, match=message):
        read_key("key")
    key = read_key("key", choices)
    assert key.columns["utt"].list_texts() == ["a", "b", "c"]
    assert key.classes.tolist() == [POSITIVE, SPOOF, SPOOF]


@pytest.mark.parametrize(
    ("text", "message", "score_column"),
    [
        ("a 0.3 1.5|b 0.3 -2.5", "columns 2 and 3", 3),
        ("a 1.5 400|b -2.5 512", "columns 2 and 3", 2),
        ("file,p_fake,p_real|a,0.1,1.5|b,0.2,-2.5", r"2 \(`p_fake`\) and 3 \(`p_real`\)", "p_real"),
        ("file,score,llr|a,0.1,1.5|b,0.2,-2.5", r"2 \(`score`\) and 3 \(`llr`\)", "LLR"),
    ],
)
def test_ambiguous_scores_require_a_choice(text, message, score_column):
    write_lines("scores", text.split("|"))
    with pytest.raises(DataError, match=f"{message} could each be the score.*--score-column"):
        read_scores("scores")
    scores = read_scores("scores", choices=ColumnChoices(score_column=score_column))
    assert [scores.format_id(row) for row in range(2)] == ["a", "b"]
    assert scores.scores["score"].tolist() == [1.5, -2.5]


def test_ambiguous_labels_of_a_score_file_are_an_error_only_when_used():
    scores = read_scores(write_lines("scores", ["a 0.5 1", "b -0.5 0"]))
    with pytest.raises(DataError, match="--positive-label"):
        check_two_classes(scores)


def test_a_positive_label_in_a_trial_list_means_target():
    write_lines("key", ["s a 1", "t a 0", "t b 1"])
    assert read_key("key", ColumnChoices(positive_label="1")).classes.tolist() == [POSITIVE, NONTARGET, POSITIVE]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (ColumnChoices(label_column="truth"), "--label-column truth selects no column"),
        (ColumnChoices(positive_label="2"), "the labels are 0, 1"),
    ],
)
def test_a_choice_must_occur_in_the_list(choices, message):
    with pytest.raises(DataError, match=message):
        read_key(write_lines("key", ["file,label", "a,0", "b,1"]), choices)
