"""The archive layout, and conversion to and from Kaldi's tables and .npz files."""

import pickle
import shutil
from pathlib import Path

import h5py
import kaldi_native_io as kaldi
import numpy as np
import pytest

from support import are_matrices_equal, read_archive, run_command, run_expecting_error, write_archive

RNG = np.random.default_rng(0)
MATRICES = {
    utterance_id: RNG.normal(size=(row_count, 5)).astype(np.float32)
    for utterance_id, row_count in (("a", 20), ("b/é", 1), ("c", 9))
}


def test_layout_is_plain_hdf5(clips):
    run_command("extract-feats", "--vad", "--vad-energy-threshold=9", "clips", "out.h5")
    with h5py.File("out.h5") as file:
        assert file["keys"].asstr()[()].tolist() == ["a", "b", "c"]
        assert file["data"].dtype == np.float32
        assert file["offsets"][0] == 0
        assert file["offsets"][3] == len(file["data"]) == len(file["frames"]) < 3 * 98
        assert file.attrs["format_version"] == 1


def test_truncated_foreign_and_newer_files_have_distinct_errors():
    path = write_archive("a.h5", MATRICES)
    Path("truncated.h5").write_bytes(path.read_bytes()[:5000])
    with h5py.File("foreign.h5", "w") as file:
        file["data"] = [1]
    with h5py.File(shutil.copy(path, "newer.h5"), "r+") as file:
        file.attrs["format_version"] = 99
    for name, cause in (("truncated", "cut short"), ("foreign", "did not write"), ("newer", "upgrade")):
        assert cause in run_expecting_error("info", f"{name}.h5")


@pytest.mark.parametrize("name", ["x.npz", "ark:x.ark", "ark,t:x.txt", "scp:x.scp", "x.ark"])
def test_export_and_import_preserve_values(name):
    run_command("copy-feats", write_archive("a.h5", MATRICES), name)
    run_command("copy-feats", name, "b.h5")
    assert are_matrices_equal(read_archive("b.h5"), MATRICES)


@pytest.mark.parametrize("text_flag", ["", ",t"])
def test_kaldi_reads_exported_matrices(text_flag):
    run_command("copy-feats", write_archive("a.h5", MATRICES), f"ark,scp{text_flag}:x.ark,x.scp")
    with kaldi.SequentialFloatMatrixReader("scp:x.scp") as reader:
        assert are_matrices_equal({utterance_id: matrix.copy() for utterance_id, matrix in reader}, MATRICES)


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto", None])
def test_import_matches_kaldi_reader(method):
    method_arguments = [getattr(kaldi.CompressionMethod, method)] if method else []
    with (kaldi.CompressedMatrixWriter if method else kaldi.FloatMatrixWriter)("ark,scp:x.ark,x.scp") as writer:
        for utterance_id, matrix in MATRICES.items():
            writer.write(utterance_id, matrix, *method_arguments)
    run_command("copy-feats", "scp:x.scp", "out.h5")
    imported = read_archive("out.h5")
    with kaldi.SequentialFloatMatrixReader("ark:x.ark") as reader:
        differences = [np.abs(imported[utterance_id] - matrix).max() for utterance_id, matrix in reader]
    assert len(differences) == 3
    assert max(differences) < 1e-5


def test_invalid_imports_are_refused():
    Path("pickled.ark").write_bytes(b"a PKL" + pickle.dumps(MATRICES["a"]))
    np.savez("nan.npz", a=np.full((2, 2), np.nan))
    Path("pipe.scp").write_text("a touch ran |\n")
    assert "not a Kaldi matrix" in run_expecting_error("copy-feats", "ark:pickled.ark", "out.h5")
    assert "a: holds NaN" in run_expecting_error("copy-feats", "nan.npz", "out.h5")
    assert "--allow-pipes" in run_expecting_error("copy-feats", "scp:pipe.scp", "out.h5")


def test_merge_sorts_ids_and_refuses_duplicates_and_different_settings():
    write_archive("1.h5", {utterance_id: MATRICES[utterance_id] for utterance_id in ("c", "a")}, "lfcc")
    write_archive("2.h5", {"b/é": MATRICES["b/é"]}, "lfcc")
    write_archive("3.h5", {"d": MATRICES["a"]}, "lfcc", num_filters=30)
    run_command("copy-feats", "2.h5", "1.h5", "all.h5")
    assert are_matrices_equal(read_archive("all.h5"), MATRICES)
    assert "repeats the id c" in run_expecting_error("copy-feats", "1.h5", "1.h5", "all.h5")
    assert "--num-filters is 30, not 20" in run_expecting_error("copy-feats", "1.h5", "3.h5", "all.h5")


@pytest.mark.parametrize("text_flag", ["", ",t"])
def test_kaldi_reads_exported_vectors(text_flag):
    matrices = {"a": np.array([[1, 2.5, -3]]), "b": np.array([[0, 1e-3, 7]])}
    run_command("copy-feats", "--vectors", write_archive("v.h5", matrices), f"ark,scp{text_flag}:v.ark,v.scp")
    with kaldi.SequentialFloatVectorReader("scp:v.scp") as reader:
        assert {utterance_id: vector.tolist() for utterance_id, vector in reader} == {
            utterance_id: matrix[0].astype("f4").tolist() for utterance_id, matrix in matrices.items()
        }
    assert "needs one" in run_expecting_error(
        "copy-feats", "--vectors", write_archive("m.h5", {"a": np.ones((2, 3))}), "ark:m.ark"
    )


def test_piped_scp_requires_allow_pipes():
    run_command(
        "copy-feats", write_archive("in.h5", {"a": np.ones((2, 3)), "b": np.ones((1, 3))}), "ark,scp:x.ark,x.scp"
    )
    assert "--allow-pipes" in run_expecting_error("copy-feats", "scp:tail -1 x.scp |", "out.h5")
    run_command("copy-feats", "--allow-pipes", "scp:tail -1 x.scp |", "out.h5")
    assert list(read_archive("out.h5")) == ["b"]
