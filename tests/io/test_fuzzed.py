"""A corrupted input gives a result or one error message, without a traceback or a hang."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from spoofkit.cli import spoofkit

from support import run_command, synthesise_clip, write_audio, write_lines

INSERTIONS = [
    *(bytes([byte]) for byte in b'\0\t\n\r ",;|#=-[]{}:/\\.09e\xff\x80'),
    b"\xef\xbb\xbf",
    b"nan",
    b"1e999",
    b"\xff" * 4,
    b"9" * 30,
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 0, 1, 4, 10**6]), st.sampled_from([b"", *INSERTIONS])),
    min_size=1,
    max_size=4,
)
COMMAND_BY_FILE = {
    "key": "eval-metrics --key key scores",
    "scores": "eval-metrics --key key scores",
    "table.csv": "eval-metrics --key table.csv scores",
    "trials": "score --nj 1 --trials trials speakers.h5 feats.h5",
    "spk2utt": "enroll --nj 1 ubm.h5 spk2utt feats.h5 out.h5",
    **{f"data/{name}": "validate-data --nj 1 data" for name in ("wav.scp", "segments", "utt2spk")},
    "x.conf": "extract-feats --config x.conf a.wav out.h5",
    **{name: f"copy-feats {name} out.h5" for name in ("binary.ark", "text.ark", "binary.scp", "feats.npz")},
    **{f"a.{extension}": f"extract-feats a.{extension} out.h5" for extension in ("wav", "flac", "nist", "mp3", "ogg")},
    "part.txt.shard": "merge part.txt out.txt",
    "saved.json": "info saved.json",
}


@pytest.fixture(scope="module")
def valid_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("valid")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        for extension in ("wav", "flac", "nist", "mp3", "ogg"):
            write_audio(f"a.{extension}", synthesise_clip()[4000:5600])
        write_lines("key", ["s a - - bonafide", "s b - A1 spoof"])
        write_lines("table.csv", ["file,label", '"a",real', "b,fake"])
        write_lines("scores", ["a 1.5", "b -2e-1"])
        write_lines("trials", ["s a target", "s b nontarget"])
        write_lines("spk2utt", ["s a b"])
        write_lines("data/wav.scp", ["r a.wav"])
        write_lines("data/segments", ["a r 0 0.05", "b r 0.04 0.1"])
        write_lines("data/utt2spk", ["a s", "b s"])
        write_lines("x.conf", ["--type=lfcc # a comment", "--num-ceps=2", "--frame-shift=9.5"])
        for command in (
            "extract-feats --num-ceps 2 data feats.h5",
            "train-gmm --components 1 feats.h5 ubm.h5",
            "enroll ubm.h5 spk2utt feats.h5 speakers.h5",
            "score --shard 1/1 --trials trials speakers.h5 feats.h5 part.txt",
            "eval-metrics --key key --save saved.json scores",
            *(
                f"copy-feats feats.h5 {name}"
                for name in ("ark,scp:binary.ark,binary.scp", "ark,t:text.ark", "feats.npz")
            ),
        ):
            run_command(*command.split())
    return directory


@pytest.mark.parametrize("name", COMMAND_BY_FILE)
@settings(max_examples=int(os.environ.get("SPOOFKIT_FUZZ_EXAMPLES", 30)), deadline=20000)
@given(edits=EDITS)
def test_corrupted_files(valid_directory, name, edits):
    if not Path(name).exists():
        shutil.copytree(valid_directory, ".", dirs_exist_ok=True)
    content = (valid_directory / name).read_bytes()
    exponent = 4 if name.startswith("a.") else 1  # A higher exponent concentrates the edits in an audio header.
    for fraction, deleted_length, insertion in edits:
        offset = int(fraction**exponent * len(content))
        content = content[:offset] + insertion + content[offset + deleted_length :]
    Path(name).write_bytes(content)
    result = CliRunner().invoke(spoofkit, COMMAND_BY_FILE[name].split(), catch_exceptions=False)
    assert result.exit_code == 0 or result.stderr.count("Error: ") == 1
