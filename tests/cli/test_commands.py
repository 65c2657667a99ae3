"""Help texts, configuration files and argument errors of the command line."""

import json
import subprocess
import sys

import pytest

from spoofkit import open_archive
from spoofkit.cli import COMMAND_SUMMARIES

from support import run_command, run_expecting_error, write_lines


@pytest.mark.parametrize("name", [name for group in COMMAND_SUMMARIES.values() for name in group])
def test_each_help_has_an_example(name):
    assert f"  spoofkit {name} " in run_command(name, "--help").stdout.partition("Example")[2]


def test_top_level_help_does_not_import_numpy():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "spoofkit", "--help"], capture_output=True, text=True
    )
    assert "extract-feats" in process.stdout
    assert "numpy" not in process.stderr


def test_command_line_overrides_config_file(clips):
    write_lines(
        "x.conf",
        ["# Kaldi's own", "--type=fbank", "--num-mel-bins=30 # why", "--use_energy", "--allow-downsample=true"],
    )
    run_command(
        "extract-feats", "--config=x.conf", "--num_mel_bins=40", "--snip-edges", "false", "--vad", "clips", "out.h5"
    )
    with open_archive("out.h5") as archive:
        assert archive.width == 41
        assert (archive.input["options"]["snip_edges"], archive.input["options"]["vad"]) == (False, True)


def test_bundled_config_is_resolved_by_name(clips):
    run_command("extract-feats", "--config=hires-lfcc", "clips", "out.h5")
    assert json.loads(run_command("info", "--json", "out.h5").stdout)["input"]["options"]["num_filters"] == 70


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--fft-size=256", "longer than --fft-size"),
        ("--frame-shift=0", "--frame-shift is '0'"),
        ("--num-cepz=3", "x.conf, line 1: mfcc has no option --num-cepz; did you mean --num-ceps?"),
        ("--num-filters=3", "no option --num-filters"),
        ("--high-freq=9000", "end by 8000"),
    ],
)
def test_invalid_config_option_is_reported(clips, setting, message):
    assert message in run_expecting_error(
        "extract-feats", "--config", write_lines("x.conf", [setting]), "clips", "out.h5"
    )


def test_fft_size_grows_with_frame_length(clips):
    assert "3 utterances" in run_command("extract-feats", "--type=lfcc", "--frame-length=64", "clips", "out.h5").stderr


def test_info_describes_each_kind_of_file(corpus):
    write_lines("scores", ["a 1", "b 2"])
    for path, expected_text in (
        (corpus / "lfcc.h5", "--type lfcc"),
        (corpus / "gmm.h5", "arrays positive/means 8 x 60"),
        (corpus / "data/dev", "bonafide (30), spoof (30)"),
        (corpus / "data/dev/utt2label", "kind key"),
        ("scores", "from 1 to 2"),
    ):
        assert expected_text in " ".join(run_command("info", path).stdout.split())


@pytest.mark.parametrize(
    ("command", "message", "status"),
    [
        ("score {corpus}/lfcc.h5 {corpus}/gmm.h5", "order of arguments", 1),
        ("extract-feats {corpus}/lfcc.h5 out.h5", "order of arguments", 1),
        ("score missing {corpus}/lfcc.h5", "missing: No such file", 1),
        ("scor", "Did you mean 'score'", 2),
    ],
)
def test_invalid_arguments_are_reported(corpus, command, message, status):
    arguments = [argument.format(corpus=corpus) for argument in command.split()]
    assert message in run_expecting_error(*arguments, status=status)
