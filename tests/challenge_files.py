"""Seeded protocols, keys and scores in the layouts of the challenges' downloads."""

import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spoofkit.io.datadir import read_audio_set

from support import write_lines

LA_CODECS = ("none", "alaw", "pstn", "g722", "ulaw", "gsm", "opus")
DF_CODECS = ("nocodec", "low_mp3", "high_mp3", "low_m4a", "high_m4a", "low_ogg", "high_ogg", "mp3m4a", "oggm4a")
DF_VOCODERS = ("traditional_vocoder", "waveform_concatenation", "neural_vocoder_autoregressive", "unknown")
MEAN_SCORES = {"bonafide": 1.0, "spoof": -1.0, "target": 2.0, "nontarget": -2.0}


class Recording(NamedTuple):
    speaker: str
    id: str
    label: str
    audio_path: Path | None = None

    @property
    def is_spoof(self):
        return self.label == "spoof"


def create_recordings(count, prefix="E"):
    """Return recordings without audio. Each of seven speakers has both classes."""
    return [
        Recording(f"{prefix}_{index % 7:04}", f"{prefix}_{index:07}", ("bonafide", "spoof")[index % 2])
        for index in range(count)
    ]


def read_recordings(data_directory):
    data = read_audio_set(data_directory)
    labels = data.columns.get("label", {})
    return [
        Recording(data.columns["spk"][item.id], item.id, labels.get(item.id, "bonafide"), Path(item.source))
        for item in data.utterances
    ]


def link_audio(directory, recordings, extension="flac"):
    """Give each recording a file in `directory`, which is empty if the recording has no audio."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    for recording in recordings:
        path = Path(directory, f"{recording.id}.{extension}")
        if recording.audio_path:
            path.symlink_to(recording.audio_path)
        else:
            path.touch()


def draw_score(rng, label):
    """Return a score with two decimals, so that a list has ties within and across classes."""
    return round(rng.normal(MEAN_SCORES[label], 1.5), 2)


def write_cm_scores(path, recordings):
    rng = np.random.default_rng(1)
    return write_lines(path, [(recording.id, draw_score(rng, recording.label)) for recording in recordings])


def list_asv_trials(recording, speakers):
    """Return the claimed speaker and the label of each trial that tests `recording`."""
    if recording.is_spoof:
        return [(recording.speaker, "spoof")]
    return [(speaker, "target" if speaker == recording.speaker else "nontarget") for speaker in speakers]


def write_2019_pa_lists(root, part_name, recordings):
    rng = np.random.default_rng(0)
    rows = []
    asv_rows = []
    for recording in recordings:
        attack = rng.choice(["AA", "BC"]) if recording.is_spoof else "-"
        rows.append((recording.speaker, recording.id, rng.choice(["aab", "cba"]), attack, recording.label))
        for label in ["spoof"] if recording.is_spoof else ["target", "nontarget"]:
            asv_rows.append((attack.replace("-", "bonafide"), label, draw_score(rng, label)))
    suffix = "trn" if part_name == "train" else "trl"
    asv_path = root / f"ASVspoof2019_PA_asv_scores/ASVspoof2019.PA.asv.{part_name}.gi.trl.scores.txt"
    if part_name != "train":
        write_lines(asv_path, asv_rows)
    return write_lines(
        root / f"ASVspoof2019_PA_cm_protocols/ASVspoof2019.PA.cm.{part_name}.{suffix}.txt", rows
    ), asv_path


def draw_2021_columns(rng, track, recording, subset, trim):
    """Return the columns of a key that precede the label, and those that follow it."""

    def draw_category(letter, numbers, applies=True):
        return f"{letter}{rng.choice(numbers)}" if applies else "-"

    is_spoof = recording.is_spoof
    attack = rng.choice(["A07", "A08", "A19"]) if is_spoof else "bonafide"
    if track == "LA":
        return (rng.choice(LA_CODECS), rng.choice(["ita_tx", "sin_tx"]), attack), (trim, subset)
    if track == "DF":
        vocoder = rng.choice(DF_VOCODERS) if is_spoof else "bonafide"
        return (rng.choice(DF_CODECS), rng.choice(["asvspoof", "vcc2020"]), attack), (trim, subset, vocoder, *"----")
    environment = [draw_category(letter, (1, 2)) for letter in ("R", "M", "d" if is_spoof else "D")]
    return (*environment, *(draw_category(letter, (2, 3), is_spoof) for letter in "rmsc")), (trim, subset)


def write_2021_keys(root, track, recordings):
    """Write `keys/TRACK`. Each class of `recordings` is divided evenly among the four kinds of subset."""
    rng = np.random.default_rng(0)
    subsets = (
        ("eval", "notrim"),
        ("progress", "notrim"),
        ("hidden", "trim"),
        ("hidden", "notrim" if track == "PA" else "trim"),
    )
    rows = []
    asv_rows = []
    for index, recording in enumerate(sorted(recordings, key=lambda recording: recording.label)):
        leading_cells, trailing_cells = draw_2021_columns(rng, track, recording, *subsets[index % len(subsets)])
        rows.append((recording.speaker, recording.id, *leading_cells, recording.label, *trailing_cells))
        suffix = f"-{leading_cells[0]}-{leading_cells[1]}" if track == "LA" else ""
        for speaker, label in list_asv_trials(recording, (recording.speaker, "other")):
            asv_rows.append((speaker + suffix, recording.id + suffix, *leading_cells, label, *trailing_cells))
    directory = root / "keys" / track
    write_lines(directory / "CM/trial_metadata.txt", rows)
    if track != "DF":
        write_lines(directory / "ASV/trial_metadata.txt", asv_rows)
        write_lines(
            directory / "ASV/ASVTorch_Kaldi/score.txt", [(*row[:2], draw_score(rng, row[-3])) for row in asv_rows]
        )
    return directory


def write_asvspoof5_protocols(root, set_name, recordings, enrolment=()):
    """Write the lists of both tracks, and return the rows of track 2's trials."""
    rng = np.random.default_rng(0)
    speakers = sorted({recording.speaker for recording in recordings})
    rows = []
    trial_rows = []
    for recording in recordings:
        codec = rng.choice(["-", "C01"]) if set_name == "eval" else "-"
        coding = (codec, "-", "-") if codec == "-" else (codec, 2, "E_0000000000")
        attack = ("AC1", rng.choice(["A17", "A18"])) if recording.is_spoof else ("-", "bonafide")
        rows.append((recording.speaker, recording.id, "F", *coding, *attack, recording.label, "-"))
        claimed_speakers = (recording.speaker, speakers[speakers.index(recording.speaker) - 1])
        trial_rows += [
            (speaker, recording.id, "F", attack[1], label)
            for speaker, label in list_asv_trials(recording, claimed_speakers)
        ]
    if set_name == "train":
        write_lines(root / "ASVspoof5.train.tsv", rows)
        return []
    write_lines(root / f"ASVspoof5.{set_name}.track_1.tsv", rows)
    write_lines(root / f"ASVspoof5.{set_name}.track_2.trial.tsv", trial_rows)
    enrolment_rows = [
        (speaker, ",".join(item.id for item in enrolment if item.speaker == speaker)) for speaker in speakers
    ]
    write_lines(root / f"ASVspoof5.{set_name}.track_2.enroll.tsv", enrolment_rows)
    return trial_rows


def write_asv_scores(path, trial_rows, seed):
    """Write an `enrol test score` line for each of `trial_rows`, whose last cell is the label."""
    rng = np.random.default_rng(seed)
    return write_lines(path, [(*row[:2], draw_score(rng, row[-1])) for row in trial_rows])


def create_partial_spoofs(count):
    """Return, by utterance id, labels of 10 ms frames as PartialSpoof stores them, and scores of 20 ms frames."""
    rng = np.random.default_rng(0)
    labels = {}
    scores = {}
    for index in range(count):
        run_lengths = rng.integers(5, 60, 5)
        flags = np.repeat(rng.integers(0, 2, 5), run_lengths)
        labels[f"CON_D_{index:07}"] = flags.astype("U1")
        frame_flags = flags[: len(flags) // 2 * 2].reshape(-1, 2).min(axis=1)
        scores[f"CON_D_{index:07}"] = rng.normal(2 * frame_flags - 1, 1).round(2)
    return labels, scores


def write_score_tables(path, labels, scores):
    """Write the pickle of PartialSpoof's models: a table of strings per utterance, with a row per frame."""
    tables = [
        np.array(
            [(name, -score, score, min(labels[name][2 * index : 2 * index + 2])) for index, score in enumerate(frames)]
        )
        for name, frames in scores.items()
    ]
    Path(path).write_bytes(pickle.dumps(tables))
