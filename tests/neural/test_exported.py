"""Files of `torch.export.save` against the modules that they were made from."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from spoofkit import load_model

from support import read_archive, run_command, run_expecting_error, synthesise_clip

pytestmark = pytest.mark.filterwarnings("ignore:No complete tensor found")  # torch says this of every constant.


class Detector(nn.Module):
    """It has parameters, buffers, a constant, a subgraph, size arithmetic and two outputs."""

    def __init__(self):
        super().__init__()
        self.window = torch.hann_window(64)
        self.layers = nn.Sequential(nn.Conv1d(33, 4, 3), nn.BatchNorm1d(4), nn.Dropout(), nn.GELU())
        self.classifier = nn.Linear(4, 2)

    def forward(self, waveforms):
        with torch.no_grad():
            spectra = torch.stft(waveforms, 64, 32, window=self.window, return_complex=True).abs()
        hidden = self.layers(spectra.clamp(1e-4, float("inf")).log())
        embeddings = hidden.sum(dim=2) / hidden.shape[2] + hidden.max(dim=2).values
        return embeddings, self.classifier(embeddings)


def export_detector(path, module, dynamic_shapes=None, **extra_files):
    program = torch.export.export(module, (torch.zeros(2, 8000),), dynamic_shapes=dynamic_shapes)
    torch.export.save(program, path, extra_files=extra_files)


def compute_score(module, samples):
    bonafide_logit, spoof_logit = module(torch.tensor(samples)[None])[1][0].tolist()
    return bonafide_logit - spoof_logit


@pytest.fixture(scope="module")
def detector():
    torch.manual_seed(0)
    return Detector().eval()


@pytest.fixture(scope="module")
def fixed_path(detector, tmp_path_factory):
    """A program that takes exactly two waveforms of 8,000 samples."""
    path = tmp_path_factory.mktemp("exported") / "fixed.pt2"
    export_detector(path, detector, labels="bonafide,spoof")
    return path


def test_dynamic_program_equals_its_module(detector):
    dynamic_shapes = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},)
    export_detector("model.pt2", detector, dynamic_shapes, labels="real, fake\n", sample_rate="8000")
    model = load_model("model.pt2")
    for samples in (synthesise_clip(0, 0.3), synthesise_clip(1, 1.1)):
        assert model.score_samples(samples, 8000) == pytest.approx(compute_score(detector, samples), abs=1e-5)


def test_fixed_program_gets_windows_in_any_batch_size(detector, fixed_path, clips, assert_system_contains_model):
    samples = synthesise_clip(0)
    expected = min(compute_score(detector, samples[start : start + 8000]) for start in (0, 4000, 8000))
    assert load_model(fixed_path).score_file(clips["a"]) == pytest.approx(expected, abs=1e-5)
    run_command("extract-embeddings", "--model", fixed_path, "--batch-size=5", "--nj=1", "clips", "out.h5")
    assert np.diff(read_archive("out.h5")["a"]).item() == pytest.approx(expected, abs=1e-5)
    assert "exported checkpoint" in run_command("info", fixed_path).stdout
    assert "cannot train" in run_expecting_error("train-nnet", "--init", fixed_path, "clips", "network.h5")
    assert_system_contains_model(shutil.copy(fixed_path, "model.pt2"))


def copy_with_replacement(source_path, member_suffix, old_bytes, new_bytes):
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile("model.pt2", "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(member_suffix):
                assert old_bytes in content
                content = content.replace(old_bytes, new_bytes) if old_bytes else new_bytes
            copy.writestr(name, content)


def test_pickled_example_inputs_are_not_read(fixed_path, clips):
    copy_with_replacement(fixed_path, "sample_inputs/model.pt", b"", b"cos\nmkdir\n(Vexecuted\ntR.")
    assert load_model("model.pt2").score_file(clips["a"]) == load_model(fixed_path).score_file(clips["a"])
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    ("member_suffix", "old_bytes", "new_bytes", "expected_message"),
    [
        ("model.json", b"torch.ops.aten.log.default", b"torch.load", "calls torch.load"),
        ("model.json", b"aten.log.default", b"aten.save.default", "calls torch.ops.aten.save"),
        ("model.json", b"aten.log.default", b"aten.from_file.default", "calls torch.ops.aten.from_file"),
        ("model.json", b'"train", "arg": {"as_bool": false', b'"train", "arg": {"as_bool": true', "training mode"),
        ("model.json", b"{", b"[", "copy it again"),
        ("weights_config.json", b'"use_pickle": false', b'"use_pickle": true', "could run code"),
        ("labels", b"bonafide,spoof", b"0,1", "does not say which logit is bona fide"),
        ("labels", b"bonafide,spoof", b"bonafide", "exactly one must be that of 1 logits"),
    ],
)
def test_unsupported_content_is_refused(fixed_path, clips, member_suffix, old_bytes, new_bytes, expected_message):
    copy_with_replacement(fixed_path, member_suffix, old_bytes, new_bytes)
    assert expected_message in run_expecting_error("score", "model.pt2", clips["a"])


def test_missing_labels_give_the_call_that_adds_them():
    export_detector("model.pt2", nn.Linear(8000, 2))
    assert "extra_files={'labels'" in run_expecting_error("score", "model.pt2", "clip.wav")
