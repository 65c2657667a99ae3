"""By default, the lists of ASVspoof 2021 and ASVspoof 5 are scored as their official scorers score them."""

from pathlib import Path

import numpy as np
import pytest

from spoofkit import compute_metrics

from support import evaluate_metrics, read_numbers, run_command, run_expecting_error, write_lines

SASV_LABELS = ("target", "nontarget", "spoof")
SUBSET_SEPARATIONS = {"eval": 3, "progress": 1, "hidden": 0.2}
TRACK2_HEADER = ("spk", "filename", "cm-score", "asv-score", "sasv-score")


def compute_expected_tdcf(cm_scores, is_spoof, asv_scores, asv_labels):
    """Return the 2021 minimum t-DCF of scores without ties, by its definition."""
    target, nontarget, spoof = (asv_scores[asv_labels == label] for label in SASV_LABELS)
    threshold = min(
        sorted([*target, *nontarget]), key=lambda score: abs(np.mean(target <= score) - np.mean(nontarget > score))
    )
    c0 = 0.9405 * np.mean(target < threshold) + 0.095 * np.mean(nontarget >= threshold)
    c1 = 0.9405 - c0
    c2 = 0.5 * np.mean(spoof >= threshold)
    costs = [
        c0 + c1 * np.mean(cm_scores[~is_spoof] < score) + c2 * np.mean(cm_scores[is_spoof] >= score)
        for score in [*cm_scores, np.inf]
    ]
    return min(costs) / (c0 + min(c1, c2))


@pytest.fixture
def la_2021_metrics():
    """Write the keys and scores of ASVspoof 2021 LA, and return the expected EER and t-DCF by subset."""
    rng = np.random.default_rng(0)
    lists = {"cm.key": [], "cm.txt": [], "asv.key": [], "asv.txt": []}
    expected = {}
    for subset, separation in SUBSET_SEPARATIONS.items():
        asv_labels = np.tile(SASV_LABELS, 40)
        is_spoof = asv_labels == "spoof"
        cm_labels = np.where(is_spoof, "spoof", "bonafide")
        cm_scores = rng.normal(separation * ~is_spoof)
        asv_scores = rng.normal(separation * (asv_labels != "nontarget"))
        for index, attack in enumerate(np.where(is_spoof, "A07", "bonafide")):
            speaker_id = f"LA_900{index % 7}"
            utterance_id = f"LA_E_{subset}{index}"
            asv_ids = f"{speaker_id}-gsm-sin_tx {utterance_id}-gsm-sin_tx"
            lists["cm.key"].append(
                f"{speaker_id} {utterance_id} gsm sin_tx {attack} {cm_labels[index]} notrim {subset}"
            )
            lists["cm.txt"].append(f"{utterance_id} {cm_scores[index]}")
            lists["asv.key"].append(f"{asv_ids} gsm sin_tx {attack} {asv_labels[index]} notrim {subset}")
            lists["asv.txt"].append(f"{asv_ids} {asv_scores[index]}")
        tdcf = compute_expected_tdcf(cm_scores, is_spoof, asv_scores, asv_labels)
        expected[subset] = pytest.approx((compute_metrics(cm_scores, cm_labels)["eer"], tdcf))
    for path, lines in lists.items():
        write_lines(path, lines)
    return expected


def evaluate_la_2021(*options):
    result = evaluate_metrics("--key=cm.key", "--asv-scores=asv.txt", "--asv-key=asv.key", *options, "cm.txt")
    return result["eer"], result["min_tdcf"]


def filter_lines(path, *words):
    write_lines(path, [line for line in Path(path).read_text().splitlines() if any(word in line for word in words)])


def test_official_subset_is_default_for_cm_and_asv_keys(la_2021_metrics):
    assert evaluate_la_2021() == la_2021_metrics["eval"]
    assert evaluate_metrics("--key=cm.key", "cm.txt")["subset"] == "eval"
    assert "official subset, eval" in run_command("eval-metrics", "--key=cm.key", "cm.txt").stderr


def test_where_selects_subset_of_both_keys(la_2021_metrics):
    assert evaluate_la_2021("--where=subset=progress") == la_2021_metrics["progress"]


def test_filter_on_another_column_retains_official_subset(la_2021_metrics):
    assert evaluate_la_2021("--where=codec=gsm") == la_2021_metrics["eval"]


def test_scores_for_official_subset_suffice(la_2021_metrics):
    filter_lines("cm.txt", "eval")
    assert evaluate_la_2021() == la_2021_metrics["eval"]


def test_asv_key_follows_prefiltered_cm_key(la_2021_metrics):
    filter_lines("cm.key", "hidden")
    assert evaluate_la_2021() == la_2021_metrics["hidden"]


def test_asv_key_defaults_to_official_subset_when_cm_key_has_no_subsets(la_2021_metrics):
    rows = [line.split() for line in Path("cm.key").read_text().splitlines()]
    write_lines("cm.key", [(row[1], row[5]) for row in rows if row[-1] == "eval"])
    assert evaluate_la_2021() == la_2021_metrics["eval"]


def test_breakdown_by_subset_covers_every_subset(la_2021_metrics):
    result = evaluate_metrics("--key=cm.key", "--asv-scores=asv.txt", "--asv-key=asv.key", "--by=subset", "cm.txt")
    assert {
        name: (values["eer"], values["min_tdcf"]) for name, values in result["by_subset"].items()
    } == la_2021_metrics


@pytest.mark.usefixtures("la_2021_metrics")
def test_unofficial_subsets_are_not_pooled():
    filter_lines("cm.key", "hidden", "progress")
    assert "--where subset=" in run_expecting_error("eval-metrics", "--key=cm.key", "cm.txt")


@pytest.mark.usefixtures("la_2021_metrics")
@pytest.mark.parametrize(("subset", "options"), [("eval", []), ("progress", ["--where=subset=progress"])])
def test_fusion_is_fitted_on_one_subset_and_applied_to_all(subset, options):
    messages = run_command("fuse", "--key=cm.key", *options, "cm.txt", "actual").stderr
    assert ("official subset, eval" in messages) == (subset == "eval")
    filter_lines("cm.key", subset)
    run_command("fuse", "--key=cm.key", "cm.txt", "expected")
    assert read_numbers("actual") == read_numbers("expected")
    assert len(read_numbers("actual")) == len(read_numbers("cm.txt"))


class Track2Trials:
    """Trials of ASVspoof 5 track 2, with a submission's scores and those of a reference ASV system."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.labels = np.tile(SASV_LABELS, 100)
        self.is_spoof = self.labels == "spoof"
        self.speaker_ids = [f"E_{index % 7}" for index in range(len(self.labels))]
        self.utterance_ids = [f"E_{index:04}" for index in range(len(self.labels))]
        self.cm_scores = rng.normal(2 * ~self.is_spoof)
        self.asv_scores = rng.normal(3 * (self.labels != "nontarget"))
        self.reference_scores = rng.normal(self.labels != "nontarget")
        self.placeholders = ["-"] * len(self.labels)
        cm_labels = np.where(self.is_spoof, "spoof", "bonafide")
        self.write_table("key", ("spk", "filename", "cm-label", "asv-label"), cm_labels, self.labels)
        self.write_table("submission", TRACK2_HEADER, self.cm_scores, self.asv_scores, self.cm_scores + self.asv_scores)

    def write_table(self, path, header, *columns):
        write_lines(path, [header, *zip(self.speaker_ids, self.utterance_ids, *columns, strict=True)], "\t")


@pytest.fixture
def track2():
    return Track2Trials()


@pytest.mark.parametrize("has_all_columns", [False, True])
@pytest.mark.parametrize("options", [[], ["--asv-key=key"]])
def test_reference_asv_scores_affect_tdcf_and_not_teer(track2, has_all_columns, options):
    unused_column = -track2.cm_scores if has_all_columns else track2.placeholders
    track2.write_table("reference", TRACK2_HEADER, unused_column, track2.reference_scores, unused_column)
    result = evaluate_metrics("--key=key", "--asv-scores=reference", *options, "submission")
    expected_tdcf = compute_expected_tdcf(track2.cm_scores, track2.is_spoof, track2.reference_scores, track2.labels)
    assert result["min_tdcf"] == pytest.approx(expected_tdcf)
    assert result["teer"] == evaluate_metrics("--key=key", "submission")["teer"]


def test_cm_scores_option_reads_cm_column_of_track2_file(track2):
    track2.write_table("asv", ("spk", "filename", "score"), track2.asv_scores)
    result = evaluate_metrics("--key=key", "--cm-scores=submission", "asv")
    assert result["teer"] == evaluate_metrics("--key=key", "submission")["teer"]


def test_countermeasure_key_reads_subsystem_columns_of_track2_files(track2):
    write_lines("cm.key", zip(track2.utterance_ids, np.where(track2.is_spoof, "spoof", "bonafide"), strict=True))
    result = evaluate_metrics("--key=cm.key", "--asv-scores=submission", "--asv-key=key", "submission")
    expected_tdcf = compute_expected_tdcf(track2.cm_scores, track2.is_spoof, track2.asv_scores, track2.labels)
    assert result["min_tdcf"] == pytest.approx(expected_tdcf)


def test_verification_key_reads_asv_column_of_track2_file(track2):
    filter_lines("key", "target", "label")
    expected = compute_metrics(track2.asv_scores[~track2.is_spoof], track2.labels[~track2.is_spoof])
    assert evaluate_metrics("--key=key", "submission")["eer"] == expected["eer"]
