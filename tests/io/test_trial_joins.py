"""Keys and score files are joined by id."""

import unicodedata

import pytest

from spoofkit.errors import DataError
from spoofkit.io.trials import join_scores, read_key, read_scores

from support import evaluate_metrics, run_command, write_lines


def join_lists(key_ids, score_ids, **options):
    """Return the key's ids with their scores. Each score is the index of its id in `score_ids`, plus 0.5."""
    key = read_key(write_lines("key", [(key_id, "real") for key_id in key_ids], "\t"))
    rows = [(score_id, index + 0.5) for index, score_id in enumerate(score_ids)]
    trials = join_scores(key, read_scores(write_lines("scores", rows, "\t")), **options)
    return dict(zip(trials.columns["utt"].list_texts(), trials.scores["score"].tolist(), strict=True))


@pytest.mark.parametrize(
    ("key_ids", "score_ids"),
    [
        (["a.wav", "b.v2.FLAC"], ["b.v2", "a"]),
        (["a", "b"], ["/data/eval/b.flac", "/data/eval/a.flac"]),
        (["/data/real/1.wav", "/data/fake/1.wav"], ["fake/1", "real/1"]),
        (["s1\\a.wav", "s2\\a.wav"], ["s2/a", "s1/a"]),
        (["a.wav", "b.wav"], ["b", "a.wav", "a.flac"]),
        (["José", "b"], ["b", unicodedata.normalize("NFD", "José")]),
    ],
)
def test_ids_match_across_path_conventions(key_ids, score_ids):
    assert join_lists(key_ids, score_ids) == {key_ids[0]: 1.5, key_ids[1]: 0.5}


@pytest.mark.parametrize(("key_ids", "score_ids"), [(["a", "x/b"], ["a", "b"]), (["a", "b.wav"], ["a", "b.mp3"])])
def test_a_similar_id_does_not_replace_a_missing_one(key_ids, score_ids):
    with pytest.raises(DataError, match="no score for 1 of the 2"):
        join_lists(key_ids, score_ids)


def test_allow_missing_keeps_the_scored_rows():
    assert join_lists(["a", "b", "c"], ["c", "a"], allow_missing=True) == {"a": 1.5, "c": 0.5}
    with pytest.raises(DataError, match="its ids look like x"):
        join_lists(["a", "b"], ["x"], allow_missing=True)


def test_trials_with_equal_concatenations_are_distinct():
    write_lines("key", ["a bc target", "ab c nontarget"])
    assert evaluate_metrics("--key", "key", write_lines("scores", ["ab c 0", "a bc 1"]))["eer"] == 0


def test_scores_beyond_the_key_are_counted():
    write_lines("key", ["a real", "b fake"])
    write_lines("scores", ["a 1", "b 0", "c 9"])
    assert "left out 1 score" in run_command("eval-metrics", "--key", "key", "scores").stderr


def test_a_csv_of_file_names_labels_ids_without_extensions():
    write_lines("key.csv", ["filename,label,speaker", "my clip.wav, Real ,x", "b.FLAC,fake,y", "c.v2.wav,real,z"])
    write_lines("scores", [("b", 0), ("c.v2", 1), ("my clip", 2)], "\t")
    assert evaluate_metrics("--key", "key.csv", "scores")["eer"] == 0
