"""The MLP back-end for spoofing-aware speaker verification."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from spoofkit.numerics.mlp import Mlp, TandemExamples, sample_trials

from support import evaluate_metrics, run_command, write_archive, write_lines


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    mlp = Mlp(np.zeros(4), np.ones(4), [rng.normal(size=(n + 1, m)) for n, m in pairwise((4, 5, 3, 1))])
    inputs = rng.normal(size=(9, 4))
    is_target = rng.random(9) < 0.5
    loss, gradients = mlp.compute_gradients(inputs, is_target)
    for layer, gradient in zip(mlp.layers, gradients, strict=True):
        step = 1e-7 * rng.normal(size=layer.shape)
        layer += step
        assert mlp.compute_gradients(inputs, is_target)[0] - loss == pytest.approx(np.vdot(gradient, step), rel=1e-3)
        layer -= step


def test_sampled_trial_type_proportions():
    speakers = np.arange(60) % 7
    is_bonafide = np.arange(60) % 3 > 0
    enrolled, tested, is_target = sample_trials(
        TandemExamples(None, 0, speakers, is_bonafide), 40000, np.random.default_rng(0)
    )
    is_same_speaker = speakers[enrolled] == speakers[tested]
    assert is_bonafide[enrolled].all()
    assert (enrolled != tested).all()
    assert np.array_equal(is_target, is_same_speaker & is_bonafide[tested])
    assert [is_target.mean(), (~is_same_speaker).mean(), (~is_bonafide[tested]).mean()] == pytest.approx(
        [0.5, 0.25, 0.25], abs=0.01
    )


def test_mlp_rejects_nontargets_and_spoofs_without_torch():
    rng = np.random.default_rng(0)
    speaker_means = rng.normal(size=(80, 6))
    rows = [(f"s{speaker}-{n}", speaker, n > 3) for speaker in range(80) for n in range(6)]
    for partition, partition_rows in (("train", rows[:360]), ("test", rows[360:])):
        write_archive(
            f"asv.{partition}.h5",
            {
                utterance_id: rng.normal(speaker_means[speaker], 0.1)[None]
                for utterance_id, speaker, _ in partition_rows
            },
        )
        write_archive(
            f"cm.{partition}.h5",
            {utterance_id: rng.normal(3 * is_spoof, 1, (1, 4)) for utterance_id, _, is_spoof in partition_rows},
        )
    write_lines(
        "key",
        [
            "utt speaker label",
            *(
                f"{utterance_id} s{speaker} {'spoof' if is_spoof else 'real'}"
                for utterance_id, speaker, is_spoof in rows[:360]
            ),
        ],
    )
    run_command("train-backend", "--key=key", "--trials=40000", "asv.train.h5", "cm.train.h5", "mlp.h5")
    run_command(
        "enroll",
        "mlp.h5",
        write_lines("enrol", [f"s{speaker} s{speaker}-0 s{speaker}-1" for speaker in range(60, 80)]),
        "asv.test.h5",
        "spk.h5",
    )
    run_command("fuse", "--method=concat", "asv.test.h5", "cm.test.h5", "both.h5")
    trials = [
        (f"s{speaker}", utterance_id, "spoof" if is_spoof else "target" if speaker == true_speaker else "nontarget")
        for speaker in range(60, 80)
        for utterance_id, true_speaker, is_spoof in rows[360:]
        if utterance_id[-1] > "1" and (speaker == true_speaker or not is_spoof)
    ]
    score = ("score", "--trials", write_lines("trials", trials), "spk.h5", "both.h5", "scores")
    process = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "spoofkit", *score], capture_output=True, text=True, check=True
    )
    assert " torch" not in process.stderr
    metrics = evaluate_metrics("--key=trials", "scores")
    assert max(metrics["sv_eer"], metrics["spf_eer"]) < 0.1
