"""Damage to an archive or a model is an error, and never gives other values."""

import fcntl
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from spoofkit.errors import DataError
from spoofkit.io import archive_writer
from spoofkit.io.archive import Archive, create_archive
from spoofkit.io.model_file import StoredModel, read_model, write_model

from support import COMMAND, ROOT, are_matrices_equal, read_archive, run_expecting_error, write_archive

pytestmark = pytest.mark.usefixtures("small_buffer")


@pytest.fixture
def small_buffer(monkeypatch):
    """Make the writer flush in the middle of checksum blocks."""
    monkeypatch.setattr(archive_writer, "BUFFER_BYTES", 3000)


def create_matrices(dimension=7):
    rng = np.random.default_rng(dimension)
    return {f"utt{index}": rng.normal(size=(rng.integers(1, 90), dimension)).astype("f4") for index in range(40)}


def write_example_archive(path):
    with create_archive(path, None) as writer:
        for index, (utterance_id, matrix) in enumerate(create_matrices().items(), 1):
            writer.add_matrix(utterance_id, matrix, 2 * np.arange(len(matrix)), (index, index, 5))


def read_archive_contents(path):
    with Archive(path) as archive:
        items = [
            (name, rows.tobytes(), np.ravel(frames).tolist())
            for name, rows, frames in archive.iterate_matrices(list(archive))
        ]
        return archive.description, items, archive.read_identities(list(archive)).tolist()


def write_example_model(path):
    arrays = {
        "ubm/means": np.arange(900.0).reshape(30, 30).T,
        "offset": np.array(2.5),
        "names": np.array([b"a", b"bc"]),
    }
    write_model(path, StoredModel("ubm", {"threshold": 0.123456789, "weights": list(range(999))}, arrays))


def read_model_contents(path):
    model = read_model(path)
    return model.kind, model.description, {name: array.tolist() for name, array in model.arrays.items()}


def iterate_damaged_contents(content, count):
    """Yield copies of `content` with a zeroed range or a flipped bit. Half of them are in or near a global heap."""
    rng = np.random.default_rng(0)
    for index in range(count):
        damaged = bytearray(content)
        offset = content.index(b"GCOL") + rng.integers(1500) if rng.random() < 0.5 else rng.integers(len(content))
        if index % 2:
            damaged[offset] ^= 1 << rng.integers(8)
        else:
            length = min(rng.choice([8, 64, 4096]), len(content) - offset)
            damaged[offset : offset + length] = bytes(int(length))
        yield damaged


@pytest.mark.parametrize(
    ("write_file", "read_contents"),
    [(write_example_archive, read_archive_contents), (write_example_model, read_model_contents)],
)
def test_random_damage_is_an_error_or_has_no_effect(write_file, read_contents):
    write_file("intact.h5")
    expected = read_contents("intact.h5")
    error_count = 0
    for content in iterate_damaged_contents(Path("intact.h5").read_bytes(), 150):
        Path("damaged.h5").write_bytes(content)
        try:
            assert read_contents("damaged.h5") == expected
        except DataError:
            error_count += 1
    assert error_count > 50


@pytest.mark.parametrize("dimension", [1, 7, 1500])
def test_stored_checksums_follow_the_documented_formula(dimension):
    matrices = create_matrices(dimension)
    assert are_matrices_equal(read_archive(write_archive("a.h5", matrices)), matrices)
    with h5py.File("a.h5") as file:
        block_row_count = file["data"].attrs["block_rows"]
        blocks = np.split(file["data"][()], range(block_row_count, len(file["data"]), block_row_count))
        expected = [2**32 - 1 - int(block.view("u4").sum(dtype="u8")) % 2**32 for block in blocks]
        assert file["data_checksums"][()].tolist() == expected


def test_damaged_rows_are_named_and_other_rows_stay_readable():
    matrices = create_matrices()
    path = write_archive("a.h5", matrices)
    first_row = matrices["utt0"][0].tobytes()
    path.write_bytes(path.read_bytes().replace(first_row, bytes(len(first_row))))
    assert "a.h5: the HDF5 file is damaged: the array data, in rows 0" in run_expecting_error(
        "copy-feats", path, "x.npz"
    )
    with Archive(path) as archive:
        np.testing.assert_array_equal(archive["utt39"], matrices["utt39"])


def test_zeroed_heap_in_a_file_without_checksums_does_not_hang():
    content = bytearray(next((ROOT / "tests/released").rglob("ubm.h5")).read_bytes())
    objects_offset = content.index(b"GCOL") + 16
    content[objects_offset : objects_offset + 64] = bytes(64)
    Path("ubm.h5").write_bytes(content)
    process = subprocess.run([*COMMAND, "info", "ubm.h5"], capture_output=True, text=True, timeout=60)
    assert process.returncode == 1
    assert "ubm.h5: the HDF5 file is damaged" in process.stderr


def test_attribute_rewritten_through_h5py_is_not_damage():
    write_example_model("model.h5")
    with h5py.File("model.h5", "r+") as file:
        file.attrs["description"] = '{"threshold": 1}'
    assert read_model("model.h5").description == {"threshold": 1}


def test_locked_archive_is_read():
    with open(write_archive("a.h5", create_matrices())) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        environment = os.environ | {"HDF5_USE_FILE_LOCKING": "TRUE"}
        process = subprocess.run([*COMMAND, "info", "--json", "a.h5"], capture_output=True, text=True, env=environment)
    assert '"utterances": 40' in process.stdout


def test_archive_recompressed_by_another_program_is_read():
    matrices = create_matrices()
    with h5py.File(write_archive("a.h5", matrices), "r+") as file:
        rows = file.pop("data")
        file.create_dataset("data", data=rows[()], compression="gzip").attrs.update(rows.attrs)
    assert are_matrices_equal(read_archive("a.h5"), matrices)


def test_threads_share_an_archive():
    matrices = create_matrices()
    with Archive(write_archive("a.h5", matrices)) as archive, ThreadPoolExecutor(4) as pool:
        assert are_matrices_equal(dict(zip(matrices, pool.map(archive.get, matrices), strict=True)), matrices)
