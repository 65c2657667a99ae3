"""Real scores, against the output of the challenges' scorers."""

import json

import pytest

from support import DATA, evaluate_metrics, needs_data, run_command

pytestmark = needs_data
CORPUS_PATH = DATA / "asvspoof2019"
EXPECTED = json.loads((CORPUS_PATH / "expected.json").read_text()) if CORPUS_PATH.exists() else {}
ADCF_PACKAGE_COSTS = ("--p-target=0.9", "--p-nontarget=0.05", "--c-fa-spoof=20")


def get_scores_path(name):
    return CORPUS_PATH / f"scores/{name}.txt.gz"


def get_trials_path(set_name):
    return CORPUS_PATH / f"protocols/ASVspoof2019.LA.asv.{set_name}.gi.trl.txt.gz"


def assert_metrics_match(actual, expected, tolerance):
    for name, value in expected.items():
        if isinstance(value, dict):
            assert_metrics_match(actual[name], value, tolerance)
        else:
            assert actual[name] == pytest.approx(value, abs=tolerance), name


@pytest.mark.parametrize("name", EXPECTED.get("countermeasures", ()))
def test_countermeasure_metrics_match_official_scorer(name):
    set_name = name.rpartition("_")[2]
    key_path = CORPUS_PATH / f"protocols/ASVspoof2019.LA.cm.{set_name}.trl.txt.gz"
    asv_scores_path = get_scores_path(f"asv_{set_name}")
    result = evaluate_metrics("--key", key_path, "--asv-scores", asv_scores_path, get_scores_path(name))
    assert_metrics_match(result, EXPECTED["countermeasures"][name], 1e-9)


@pytest.mark.parametrize("name", EXPECTED.get("sasv", ()))
def test_sasv_metrics_match_official_scorer(name):
    method, _, set_name = name.rpartition("_")
    scores_path = get_scores_path(f"ecapa_{set_name}")
    if method != "ecapa":
        run_command(
            "fuse", "--method", method.replace("_", "-"), scores_path, get_scores_path(f"aasist_{set_name}"), "fused"
        )
        scores_path = "fused"
    arguments = ("--key", get_trials_path(set_name), scores_path)
    result = evaluate_metrics(*arguments)
    result["min_adcf_package_costs"] = evaluate_metrics(*ADCF_PACKAGE_COSTS, *arguments)["min_adcf"]
    assert_metrics_match(result, EXPECTED["sasv"][name], 1e-6)


@pytest.mark.parametrize("set_name", ["dev", "eval"])
def test_teer_matches_official_scorer(set_name):
    asv_path = get_scores_path(f"ecapa_{set_name}")
    cm_path = get_scores_path(f"aasist_{set_name}")
    for arguments in (("--asv-scores", asv_path, cm_path), ("--cm-scores", cm_path, asv_path)):
        teer = evaluate_metrics("--key", get_trials_path(set_name), *arguments)["teer"]
        assert teer == pytest.approx(EXPECTED["teer"][f"ecapa+aasist_{set_name}"], abs=1e-9)
