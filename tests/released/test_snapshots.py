"""The interface and the seeded results of version 0.2.1 are a subset of the current ones."""

import json
from contextlib import chdir
from pathlib import Path

import pytest
from released import observations


def parametrize_snapshot(snapshot_name):
    snapshot = json.loads((observations.SNAPSHOTS / f"{snapshot_name}.json").read_text())
    return pytest.mark.parametrize(("name", "expected"), snapshot.items(), ids=list(snapshot))


def assert_subset(expected, actual, relative=0.0, absolute=0.0, path=""):
    """Dicts in `actual` may have extra keys. Only floats are compared with the tolerances."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}/{key} is missing"
            assert_subset(value, actual[key], relative, absolute, f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_subset(value, actual[index], relative, absolute, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=relative, abs=absolute), path
    else:
        assert actual == expected, path


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with chdir(directory):
        observations.prepare_inputs()
    return directory


@pytest.fixture
def inputs(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)


@pytest.fixture(scope="module")
def commands():
    return observations.observe_commands()


@parametrize_snapshot("commands")
def test_command_keeps_options_arguments_and_defaults(name, expected, commands):
    assert_subset(expected, commands[name])


@parametrize_snapshot("json_keys")
def test_json_output_keeps_key_paths(name, expected, inputs):
    assert set(expected) - set(observations.observe_json_keys(name)) == set()


def test_results_table_keeps_header(inputs):
    observations.run_command(f"eval-metrics --save table-input.json {observations.CM_ARGUMENTS}")
    observations.run_command("report --nj 1 --table results.tsv table-input.json report.html")
    header = Path("results.tsv").read_text().splitlines()[0]
    assert header == "system\tset\tcondition\tsubset\tmetric\tvalue\tlow\thigh"


@parametrize_snapshot("frontends")
def test_frontend_keeps_defaults_and_output(name, expected, inputs):
    actual = observations.observe_frontend(name)
    assert_subset(expected["description"], actual["description"])
    assert_subset(expected, actual, relative=2e-3, absolute=2e-3)


@parametrize_snapshot("archives")
def test_released_archive_keeps_matrices_and_frame_indices(name, expected, inputs):
    assert_subset(expected, observations.observe_archive(name), relative=1e-5, absolute=1e-6)


@parametrize_snapshot("audio")
def test_audio_command_keeps_ids_columns_and_statistics(name, expected, inputs):
    tolerance = 2e-2 if name in observations.PLATFORM_DEPENDENT_AUDIO else 2e-4
    assert_subset(expected, observations.observe_audio(name), relative=tolerance, absolute=0.02)


@parametrize_snapshot("splits")
def test_split_data_keeps_speaker_assignment(name, expected, inputs):
    assert observations.observe_split(name) == expected


@parametrize_snapshot("training")
def test_seeded_training_keeps_scores(name, expected, inputs):
    assert_subset(expected, observations.observe_training(name), relative=2e-3, absolute=5e-4)
