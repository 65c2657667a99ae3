"""Observe spoofkit through its commands and public names, for comparison with `snapshots`.

Each `observe_*` function returns JSON data. It needs a working directory that `prepare_inputs` has filled.
To record a release, run `python -m released.observations` with that release and `tests` on PYTHONPATH.
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import click
import numpy as np
from released.files import copy_released_files

import spoofkit

import support

HERE = Path(__file__).resolve().parent
SNAPSHOTS = HERE / "snapshots"

CM_ARGUMENTS = "--key 0.2.1/key.txt 0.2.1/cm.txt"
ASV_ARGUMENTS = "--asv-scores 0.2.1/asv.txt --asv-key 0.2.1/trials.txt"
JSON_COMMANDS = {
    "countermeasure": f"eval-metrics --json --bootstrap 20 --threshold 0 {CM_ARGUMENTS}",
    "comparison": f"eval-metrics --json --bootstrap 20 {CM_ARGUMENTS} negated.txt",
    "tandem": f"eval-metrics --json --bootstrap 20 {ASV_ARGUMENTS} {CM_ARGUMENTS}",
    "verification": "eval-metrics --json --bootstrap 20 --key asv-key.txt asv-scores.txt",
    "sasv": "eval-metrics --json --bootstrap 20 --key 0.2.1/trials.txt --cm-scores 0.2.1/cm.txt 0.2.1/asv.txt",
    "check": "check --nj 1 --json 0.2.1/system.tested.h5 clip.flac",
    "check-shift": "check --nj 1 --json 0.2.1/system.shift.h5 clip.flac",
    "audit": "audit --nj 1 --json data/train data/dev",
    "info-data-directory": "info --json data/train",
    "info-key": "info --json 0.2.1/key.txt",
    "info-scores": "info --json 0.2.1/cm.txt",
    "info-nnet": "info --json 0.2.0/nnet.h5",
    "info-tandem-backend": "info --json 0.2.0/tandem-backend.h5",
    "saved-metrics": f"eval-metrics --save saved-metrics.json --bootstrap 20 {CM_ARGUMENTS}",
    "saved-audit": "audit --nj 1 --save saved-audit.json data/train data/dev",
    "saved-check": "check --nj 1 --save saved-check.json 0.2.1/system.tested.h5 clip.flac",
}
AUDIO_COMMANDS = {
    "white-noise": "add-noise --noise white --snr 5 --seed 3",
    "babble": "add-noise --noise babble --babble-from data/train --snr 5 --seed 3",
    "recorded-noise": "add-noise --noise data/eval.enrol --snr 5 --seed 3",
    "4khz": "apply-channel --through 4khz",
    "mp3": "apply-channel --through mp3",
    "resampling": "apply-channel --through resampling",
    "augment": "augment --speeds 0.9,1 --through 4khz --noise white --snrs 0,10 --seed 3",
    "augment-draws": "augment --speeds 0.9,1,1.1 --noise white --noise babble --babble-from data/train --draws 2",
    "disguise": "disguise --semitones random --method sola,vocoder --seed 3",
    "disguise-vary": "disguise --semitones random --vary --draws 2 --keep-originals --seed 3",
}
# The samples depend on the encoder build or on near ties in an argmax, so these get a wider tolerance.
PLATFORM_DEPENDENT_AUDIO = ("mp3", "disguise", "disguise-vary")
TRAINING_COMMANDS = {
    "gmm": "train-gmm --nj 1 --components 4 --iters 2 --seed 3 --key data/train frames.h5",
    "ubm": "train-gmm --nj 1 --components 4 --iters 2 --seed 3 frames.h5",
    "ivector": "train-ivector --nj 1 --rank 3 --iters 2 --seed 3 0.2.1/ubm.h5 frames.h5",
    "logistic": "train-backend --key data/train vectors.h5",
    "one-class": "train-backend --key data/train --method one-class vectors.h5",
    "mlp": "train-backend --key data/train --trials 200 --seed 3 ivectors.h5 vectors.h5",
}


def run_command(command):
    return support.run_command(*command.split()).stdout


def read_lines(path):
    return Path(path).read_text().splitlines()


def read_column(path):
    return dict(line.split(maxsplit=1) for line in read_lines(path))


def prepare_inputs():
    """Fill the working directory with the released files, a synthetic corpus, archives and score files."""
    copy_released_files()
    run_command("synthesize-corpus --nj 1 --speakers 4 --clips 3 LA")
    run_command("prepare-data asvspoof2019_la LA data")
    run_command("extract-feats --nj 1 --type lfcc --num-ceps 3 --delta-order 0 --vad true data/train frames.h5")
    run_command("extract-feats --nj 1 --num-ceps 3 --pool mean-std data/train vectors.h5")
    run_command("extract-embeddings --nj 1 --model 0.2.1/ivector.h5 data/train ivectors.h5")
    Path("pair").mkdir()
    for name in ("clip.flac", "other.flac"):
        shutil.copy(name, "pair")
    negated = [f"{key} {-float(score)}" for key, score in read_column("0.2.1/cm.txt").items()]
    Path("negated.txt").write_text("\n".join(negated))
    trials = map(str.split, read_lines("0.2.1/trials.txt"))
    labels = {(speaker, key): label for speaker, key, _, label in trials if label != "spoof"}
    Path("asv-key.txt").write_text("\n".join(" ".join((*trial, label)) for trial, label in labels.items()))
    scores = [line for line in read_lines("0.2.1/asv.txt") if tuple(line.split()[:2]) in labels]
    Path("asv-scores.txt").write_text("\n".join(scores))


def get_help_context(*arguments):
    """Return the click context of a command, without importing the module that defines it."""
    with mock.patch.object(click.Context, "get_help", autospec=True, return_value="") as get_help:
        support.run_command(*arguments, "--help")
    return get_help.call_args.args[0]


def describe_parameter(parameter):
    description = {"nargs": 0 if getattr(parameter, "is_flag", False) else parameter.nargs}
    default = parameter.to_info_dict()["default"]
    if isinstance(default, str | int | float):
        description["default"] = default
    if parameter.multiple:
        description["multiple"] = True
    if not parameter.required:
        description["optional"] = True
    return description


def observe_commands():
    root = get_help_context()
    commands = {}
    for name in root.command.list_commands(root):
        context = get_help_context(name)
        parameters = context.command.get_params(context)
        options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
        arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
        commands[name] = {flag: describe_parameter(option) for option in options for flag in option.opts}
        commands[name]["arguments"] = [describe_parameter(argument) for argument in arguments]
    return commands


def compute_fingerprint(matrix):
    """Return the shape, and the means and standard deviations of up to six evenly spaced columns."""
    indices = np.unique(np.linspace(0, matrix.shape[1] - 1, 6).astype(int))
    columns = matrix[:, indices].astype(float)
    return {"shape": list(matrix.shape), "means": columns.mean(0).tolist(), "deviations": columns.std(0).tolist()}


def observe_frontend(name):
    """`name` is a feature type, optionally followed by flags."""
    output = f"frontend-{name.replace(' ', '')}.h5"
    run_command(f"extract-feats --nj 1 --type {name} clip.flac {output}")
    with spoofkit.open_archive(output) as archive:
        return {"description": archive.description["input"], **compute_fingerprint(archive["clip"])}


def observe_archive(name):
    with spoofkit.open_archive(f"0.2.1/{name}") as archive:
        observation = {"width": archive.width}
        for key in archive:
            frames = archive.frames(key)
            frame_index_sum = None if frames is None else int(np.sum(frames))
            observation[key] = {"frame_index_sum": frame_index_sum, **compute_fingerprint(archive[key])}
    return observation


def list_key_paths(value, prefix=""):
    """Return the path of every key in JSON `value`. The items of a list share the path component `[]`."""
    paths = set()
    if isinstance(value, dict):
        for key, child in value.items():
            paths |= {f"{prefix}/{key}", *list_key_paths(child, f"{prefix}/{key}")}
    elif isinstance(value, list):
        for child in value:
            paths |= list_key_paths(child, f"{prefix}[]")
    return paths


def observe_json_keys(name):
    """`name` is a key of JSON_COMMANDS, or a file kind, whose variants are all described by `info`."""
    if name in JSON_COMMANDS:
        stdout = run_command(JSON_COMMANDS[name])
        texts = [Path(f"{name}.json").read_text() if name.startswith("saved-") else stdout]
    else:
        texts = [run_command(f"info --json {path}") for path in Path("0.2.1").glob(f"{name}.*")]
    return sorted(set().union(*(list_key_paths(json.loads(text)) for text in texts)))


def observe_audio(name):
    output_directory = Path(f"audio-{name}")
    run_command(f"{AUDIO_COMMANDS[name]} --nj 1 pair {output_directory}")
    paths = read_column(output_directory / "wav.scp")
    observation = {path.name: read_column(path) for path in sorted(output_directory.glob("utt2*"))}
    observation["ids"] = list(paths)
    for key, path in paths.items():
        samples = spoofkit.read_audio(path).astype(float) * 32768
        statistics = {"length": len(samples), "rms": samples.std(), "difference_rms": np.diff(samples).std()}
        if name not in PLATFORM_DEPENDENT_AUDIO:
            statistics["block_rms"] = [block.std() for block in np.array_split(samples, 4)]
        observation[f"audio {key}"] = statistics
    return observation


def observe_split(seed):
    run_command(f"split-data --parts train=50,dev=25,test=25 --seed {seed} data/train split-{seed}")
    return {part: list(read_column(f"split-{seed}/{part}/spk2utt")) for part in ("train", "dev", "test")}


def observe_training(name):
    """Return the scores of a newly trained model on the two clips, or their i-vectors."""
    model_path = f"trained-{name}.h5"
    run_command(f"{TRAINING_COMMANDS[name]} {model_path}")
    if name == "ivector":
        run_command(f"extract-embeddings --nj 1 --model {model_path} pair trained-embeddings.h5")
        with spoofkit.open_archive("trained-embeddings.h5") as archive:
            return {key: archive[key].ravel().tolist() for key in archive}
    if name == "mlp":
        run_command(f"enroll --nj 1 {model_path} spk2utt clip.flac trained-speakers.h5")
        model_path = "trained-speakers.h5"
    rows = [line.rsplit(maxsplit=1) for line in run_command(f"score --nj 1 {model_path} pair").splitlines()]
    return {key: float(score) for key, score in rows}


def write_snapshot(name, observations):
    """Write one line per entry, with floats rounded to six significant digits."""
    rounded = json.loads(json.dumps(observations), parse_float=lambda text: float(f"{float(text):.6g}"))
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items()]
    (SNAPSHOTS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_snapshots():
    prepare_inputs()
    write_snapshot("commands", observe_commands())
    type_option = next(option for option in get_help_context("extract-feats").command.params if "--type" in option.opts)
    file_kinds = sorted({path.name.partition(".")[0] for path in Path("0.2.1").glob("*.h5")})
    for snapshot_name, observe, names in (
        ("json_keys", observe_json_keys, [*JSON_COMMANDS, *file_kinds]),
        ("archives", observe_archive, sorted(path.name for path in Path("0.2.1").glob("features.*"))),
        ("audio", observe_audio, AUDIO_COMMANDS),
        ("splits", observe_split, ("0", "1", "2")),
        ("training", observe_training, TRAINING_COMMANDS),
        ("frontends", observe_frontend, [*type_option.type.choices, "mfcc --dither 100 --seed 3"]),
    ):
        write_snapshot(snapshot_name, {name: observe(name) for name in names})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        record_snapshots()
