"""Every layout of one set of trials gives the metrics of the plain layout."""

import numpy as np
import pytest

from spoofkit.io.column_detection import UnknownLayoutError
from spoofkit.io.trials import read_key, read_scores, read_trial_list

from support import evaluate_metrics, run_command, run_expecting_error, write_lines


def create_utterances():
    rng = np.random.default_rng(0)
    rows = []
    for index in range(90):
        is_bonafide = index % 3 == 0
        score = rng.normal(2.0 if is_bonafide else 0.0)
        spoof_logit = float(rng.integers(-3, 4))
        score = round(score * 1024) / 1024 + 2**-11  # A dyadic score survives the sum with `spoof_logit` exactly.
        rows.append(
            {
                "index": index,
                "spk": f"S{index % 7}",
                "utt": f"U{index}",
                "attack": "-" if is_bonafide else f"A0{index % 3}",
                "source": "bonafide" if is_bonafide else f"A0{index % 3}",
                "label": "bonafide" if is_bonafide else "spoof",
                "prediction": "bonafide" if score > 1 else "spoof",
                "flag": int(is_bonafide),
                "is_spoof": not is_bonafide,
                "score": score,
                "logits": [spoof_logit, spoof_logit + score],
            }
        )
    return rows


def create_trials(utterances):
    rng = np.random.default_rng(1)
    rows = []
    for utterance in utterances:
        for speaker in (utterance["spk"], "S9"):
            is_target = speaker == utterance["spk"]
            speaker_label = "target" if is_target else "nontarget"
            trial = {
                "spk": speaker,
                "asv": "spoof" if utterance["is_spoof"] else speaker_label,
                "voices": "tgt" if is_target else "imp",
                "flag": int(is_target),
                "score": rng.normal(2.0 if is_target else 0.0),
            }
            rows.append(utterance | trial)
    return rows


UTTERANCES = create_utterances()
TRIALS = create_trials(UTTERANCES)
BONAFIDE_TRIALS = [row for row in TRIALS if not row["is_spoof"]]


def write_layout(path, rows, layout, seed=0):
    """Write `rows` in a shuffled order. The last line of `layout` formats a row, and earlier lines are the preamble."""
    *preamble, row_format = layout.split("\n")
    order = np.random.default_rng(seed).permutation(len(rows))
    return write_lines(path, [*preamble, *(row_format.format(**rows[index]) for index in order)])


def evaluate_layouts(rows, key_layout, score_layout):
    key_options = ["--key", write_layout("key", rows, key_layout)] if key_layout else []
    metrics = evaluate_metrics(*key_options, write_layout("scores", rows, score_layout, seed=1))
    return {name: value for name, value in metrics.items() if isinstance(value, float) or name == "trials"}


@pytest.mark.parametrize(
    ("key_layout", "score_layout"),
    [
        ("{spk} {utt} - {attack} {label}", "{utt} {score}"),
        (None, "{utt} {attack} {label} {score}"),
        (None, "{spk} {utt} - {attack} {label} {score}"),
        (None, "{attack} {label} {score}"),
        ("{spk} {utt} alaw ita_tx {attack} {label} notrim eval", "{utt} {score}"),
        ("{spk} {utt} mp3m4a vcc2020 {attack} {label} notrim eval vocoder - - - -", "{utt} {score}"),
        ("{spk} {utt} R1 M2 d3 r2 m1 s2 c3 {label} notrim eval", "{utt} {score}"),
        ("{spk} {utt} - - {label} notrim eval", "{utt} {score}"),
        ("{spk} {utt} F C03 2 X{utt} AC2 {source} {label} -", "{utt} {score}"),
        ("{utt}.wav {label} {spk} S05 E01 P01 R01", "{utt} {score}"),
        ("filename\tcm-label\n{utt}\t{label}", "filename\tcm-score\n{utt}\t{score}"),
        ("file,speaker,label\n{index}.wav,Speaker {spk},{label}", "{index} {score}"),
        ("{spk} {utt} {label}", "Output, {utt}, -1, {score}"),
        (None, 'ID,Score,Label\n{utt},"{logits}",{flag}'),
        ("{utt} {label} {attack}", "{utt}\t{score}"),
        ("\ufeffUtt,Label\r\n{utt},{label}\r", "utt;score\n{utt};{score}"),
        ('"{utt}","{label}"', "  {utt}   {score}  "),
        (",file,label\n{index},{utt},{label}", "\tutt\tscore\n{index}\t{utt}\t{score}"),
        ("Real and fake files,,\n,,\nfile,label,notes\n{utt},{label},", "Test scores\nutt score\n{utt} {score}"),
        ("path|language|label\n/data/{spk}/{utt}.wav|en|{label}", "# utt score\n{utt} {score}"),
        ("{utt} {label}", "C:\\audio\\{utt}.flac,{score}"),
        ("file,is_fake\n{utt},{is_spoof}", "{utt} {score} {flag}"),
        ("{utt} {label}", "utt_id,label,p_bonafide\n{utt},{flag},{score}"),
        ("{utt} {label}", "{utt} {prediction} {score}"),
        (None, "file,prediction,true_label,score\n{utt},{prediction},{label},{score}"),
        (None, "file,duration,decision,target,logit\n{utt},3.5,{prediction},{label},{score}"),
    ],
)
def test_countermeasure_layouts(key_layout, score_layout):
    expected = evaluate_layouts(UTTERANCES, "{utt} {label}", "{utt} {score}")
    assert evaluate_layouts(UTTERANCES, key_layout, score_layout) == expected


@pytest.mark.parametrize(
    ("key_layout", "score_layout"),
    [
        (None, "{spk} {utt} {source} {asv} {score}"),
        (None, "{source} {asv} {score}"),
        (None, "{attack} {asv} {score}"),
        ("{spk} {utt} alaw ita_tx {source} {asv} notrim eval", "{spk} {utt} {score}"),
        ("{spk} {utt} F {source} {asv}", "{spk} {utt} {source} {asv}\t{score}"),
        (
            "spk\tfilename\tcm-label\tasv-label\n{spk}\t{utt}\t{label}\t{asv}",
            "spk\tfilename\tcm-score\tasv-score\tsasv-score\n{spk}\t{utt}\t-\t-\t{score}",
        ),
        (
            "tar_spk_anon\ttrial_anon\tcm-label\tasv-label\n{spk}\t{utt}\t{label}\t{asv}",
            "tar_spk_anon\ttrial_anon\tcm-score\tasv-score\tsasv-score\n{spk}\t{utt}\t-\t-\t{score}",
        ),
    ],
)
def test_three_class_layouts(key_layout, score_layout):
    expected = evaluate_layouts(TRIALS, "{spk} {utt} {source} {asv}", "{spk} {utt} {score}")
    assert evaluate_layouts(TRIALS, key_layout, score_layout) == expected


@pytest.mark.parametrize(
    ("key_layout", "score_layout"),
    [
        pytest.param("{flag} {spk}/e.wav x/{utt}.wav", "{spk}/e.wav x/{utt}.wav {score}", id="voxceleb"),
        pytest.param(None, "{spk}/e x/{utt} {flag} {score}", id="speechbrain"),
        pytest.param("{flag} {spk}/e.wav x/{utt}.wav", "{spk}/e x/{utt} {flag} {score}", id="speechbrain-with-key"),
        pytest.param(None, "{spk} {utt} {score} {asv}", id="wespeaker"),
        pytest.param("{flag} {spk}.wav {utt}.wav", "{score} {spk}.wav {utt}.wav", id="score-first"),
        pytest.param(None, "{score} {asv}", id="kaldi-compute-eer"),
        pytest.param("{spk} sid_dev/sp1/{utt}.wav {voices}", "{spk} {utt} {score}", id="voices"),
        pytest.param(
            "modelid\tsegmentid\tside\ttargettype\tgender\n{spk}\t{utt}.sph\ta\t{asv}\tmale",
            "modelid\tsegmentid\tside\tLLR\n{spk}\t{utt}.sph\ta\t{score}",
            id="nist",
        ),
        pytest.param("{spk},{utt},A,{asv}", "{spk} {utt} a {score}", id="nist-without-header"),
        pytest.param("{spk} {index} {asv}", "{spk} {index}\t{score}", id="numeric-ids"),
        pytest.param("label,enroll,test\n{flag},{spk},{utt}", "test,enroll,score\n{utt},{spk},{score}", id="flags"),
    ],
)
def test_verification_layouts(key_layout, score_layout):
    expected = evaluate_layouts(BONAFIDE_TRIALS, "{spk} {utt} {asv}", "{spk} {utt} {score}")
    assert evaluate_layouts(BONAFIDE_TRIALS, key_layout, score_layout) == expected


@pytest.mark.parametrize(
    "layout",
    [
        "{spk} {utt}",
        "{spk} {utt} a",
        "{spk} {utt} {flag}",
        "{flag} {spk} {utt}",
        "{spk} {utt} {source} {asv}",
        "test;enrol\n{utt};{spk}",
        "enrol,test,remarks\n{spk},{utt},checked",
        "Evaluation trials\nExported 2024-03-01\n\nenrol,test\n{spk},{utt}",
        "modelid\tsegmentid\tside\n{spk}\t{utt}\ta",
    ],
)
def test_trial_list_layouts(layout):
    trials = read_trial_list(write_layout("trials", BONAFIDE_TRIALS, layout))
    pairs = zip(trials.columns["speaker"].list_texts(), trials.columns["utt"].list_texts(), strict=True)
    assert sorted(pairs) == sorted((row["spk"], row["utt"]) for row in BONAFIDE_TRIALS)


@pytest.mark.parametrize(
    ("layout", "expected_cells"),
    [
        ("{spk} {utt} R1 M2 d3 r2 m1 s2 c3 {label} trim hidden", {"replay_device": "s2", "subset": "hidden"}),
        ("{spk} {utt} - - {label} notrim progress", {"trim": "notrim", "subset": "progress"}),
        ("{spk} {utt} F {source} {label}", {"gender": "F"}),
        ("{spk} {utt} bca {attack} {label}", {"environment": "bca"}),
        ("file,model,speaker,label\n{utt},vits,Ann,{label}", {"model": "vits", "speaker": "Ann"}),
    ],
)
def test_condition_columns_have_their_true_names(layout, expected_cells):
    key = read_key(write_layout("key", UTTERANCES, layout))
    assert {name: key.columns[name].get_text(0) for name in expected_cells} == expected_cells


@pytest.mark.parametrize(
    "layout",
    [
        "{flag} {spk}/1.wav {utt}/2.wav",
        "{spk} {index} {asv}",
        "{spk} {utt} F C03 2 X{utt} AC2 {source} {asv} -",
        "spk,file,label,duration\n{spk},{utt},{asv},2.5",
    ],
)
def test_a_key_with_numbers_is_not_a_score_file(layout):
    with pytest.raises(UnknownLayoutError):
        read_scores(write_layout("key", BONAFIDE_TRIALS, layout))


@pytest.mark.parametrize("word", ["Bonafide", "bona-fide", "genuine", "REAL", "original", "human"])
def test_positive_label_words(word):
    write_lines("key", [f"a {word}", "", "b fake"])
    assert evaluate_metrics("--key", "key", write_lines("scores", ["a 1", "b 0"]))["eer"] == 0


def test_scores_equal_python_floats_bit_for_bit():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=30000) * 10.0 ** rng.integers(-7, 19, 30000)).tolist()
    cells = [template % value for value in values for template in ("%r", "%.6f", "%.17g", "%.0f")]
    cells += ["9007199254740993", "0.1", "-0", ".5", "5.", "+1", "1E3", "0.000000000000000000001", "1" + "0" * 30]
    scores = read_scores(write_lines("scores", enumerate(cells))).scores["score"]
    assert scores.tobytes() == np.array(list(map(float, cells))).tobytes()


@pytest.mark.parametrize("separator", [";", " ", "\t"])
def test_decimal_commas(separator):
    scores = read_scores(write_lines("scores", [("a", "0,5"), ("b", "\N{MINUS SIGN}0,25")], separator))
    assert scores.scores["score"].tolist() == [0.5, -0.25]


def test_constant_and_inverted_scores():
    write_lines("key", ["a real", "b fake", "c fake"])
    assert evaluate_metrics("--key", "key", write_lines("constant", ["a 1", "b 1", "c 1"]))["eer"] == 0.5
    assert evaluate_metrics("--key", "key", write_lines("negated", ["a 0", "b 1", "c 2"]))["eer"] == 1
    assert "inverted" in run_command("eval-metrics", "--key", "key", "negated").stderr


def test_fuse_without_an_output_does_not_replace_its_last_input():
    input_paths = [write_lines(name, ["a 1", "b 2"]) for name in ("first", "second")]
    assert "two or more inputs" in run_expecting_error("fuse", "--method", "sum", *input_paths, status=2)
