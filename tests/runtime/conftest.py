import pytest

from support import run_command, synthesise_clip, write_audio, write_lines


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    """Commands of many batches each, without their output; and `NAME.out`, what each gives undisturbed."""
    directory = tmp_path_factory.mktemp("workload")
    paths = [write_audio(directory / f"{seed}.wav", synthesise_clip(seed, 6)) for seed in range(4)]
    write_lines(directory / "wav.scp", [(f"u{number:04}", paths[number % 4]) for number in range(96)])
    commands = {
        "extraction": ("extract-feats", "--type=rpcc", "--delta-order=0", directory / "wav.scp"),
        "training": ("train-gmm", "--components=64", "--iters=12", directory / "extraction.out"),
        "scoring": ("score", directory / "training.out", directory / "wav.scp"),
    }
    for name, command in commands.items():
        run_command(*command, directory / f"{name}.out")
    return directory, {name: list(map(str, command)) for name, command in commands.items()}
