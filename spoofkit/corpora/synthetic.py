"""A small corpus of synthetic speech in the layout of a real one, for demonstrations and tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from spoofkit.corpora import asvspoof2019_la
from spoofkit.corpora.asvspoof2019_la import NO_ATTACK
from spoofkit.dsp import synthesis
from spoofkit.io.atomic import StrPath, create_directory
from spoofkit.io.audio import convert_to_pcm, write_wav
from spoofkit.runtime.outputs import DIRECTORY, open_output
from spoofkit.runtime.worker_pool import WorkerPool
from spoofkit.seeding import create_rng

VOCODERS = {"V01": synthesis.run_pulse_vocoder, "V02": synthesis.run_griffin_lim, "V03": synthesis.warp_envelope}
_EVAL_ONLY_ATTACK = "V03"
_ENROLMENT_CLIP_COUNT = 2
_TEST_SEMITONES = (-7, -3, 3, 7)
_DURATION_RANGE_SECONDS = (1.5, 2.5)
_RMS_RANGE = (0.02, 0.05)
_README = "Synthetic speech from `spoofkit synthesize-corpus`. Nobody spoke any of it.\n"


@dataclass(frozen=True)
class _Clip:
    path: Path
    speaker_id: str
    utterance_id: str  # selects the random stream, and so the content
    attack: str = NO_ATTACK
    semitones: int = 0


type _ClipsBySpeaker = dict[str, list[_Clip]]


def synthesise_corpus(
    output_directory: StrPath, layout: str, speaker_count: int, clip_count: int, seed: int, workers: WorkerPool
) -> int:
    """Write a synthetic corpus, and return its total number of clips.

    Parameters
    ----------
    output_directory : path-like
        The root of the new corpus.
    layout : str
        A key of `LAYOUTS`.
    speaker_count : int
        Speakers in each part.
    clip_count : int
        Unmodified clips per speaker. Fakes, disguises and enrolment clips are additional.
    seed : int
        Seed of the voices and of the content.
    workers : WorkerPool
        The processes that synthesise the clips.
    """
    with open_output(output_directory, DIRECTORY, []), create_directory(output_directory) as root_path:
        (root_path / "README.txt").write_text(_README, encoding="utf-8")
        clips_by_speaker = LAYOUTS[layout](root_path, speaker_count, clip_count)
        return sum(workers.map(partial(_write_clips, seed), list(clips_by_speaker.values()), "synthesising"))


def _create_la_layout(root_path: Path, speaker_count: int, clip_count: int) -> _ClipsBySpeaker:
    """Write the protocols, and return the clips that they list."""
    clips_by_speaker = {}
    for part_name in asvspoof2019_la.PART_NAMES:
        audio_directory = asvspoof2019_la.get_audio_directory(root_path, part_name)
        vocoders = [name for name in VOCODERS if part_name == "eval" or name != _EVAL_ONLY_ATTACK]
        attacks = [NO_ATTACK] * clip_count + [vocoders[index % len(vocoders)] for index in range(clip_count)]
        protocol_length = len(attacks)
        if part_name != "train":
            attacks += [NO_ATTACK] * _ENROLMENT_CLIP_COUNT
        protocol_clips = []
        enrolment_clips = {}
        for speaker_index in range(speaker_count):
            speaker_id = f"SYN_{part_name[0].upper()}{speaker_index:03}"
            clips = []
            for index, attack in enumerate(attacks):
                utterance_id = f"{speaker_id}_{index:03}"
                clips.append(_Clip(audio_directory / f"{utterance_id}.wav", speaker_id, utterance_id, attack))
            clips_by_speaker[speaker_id] = clips
            protocol_clips += clips[:protocol_length]
            enrolment_clips[speaker_id] = clips[protocol_length:]
        _write_cm_protocol(root_path, part_name, protocol_clips)
        if part_name != "train":
            _write_asv_protocols(root_path, part_name, protocol_clips, enrolment_clips)
    return clips_by_speaker


def _write_cm_protocol(root_path: Path, part_name: str, clips: Sequence[_Clip]) -> None:
    lines = []
    for clip in clips:
        label = "bonafide" if clip.attack == NO_ATTACK else "spoof"
        lines.append(f"{clip.speaker_id} {clip.utterance_id} - {clip.attack} {label}")
    _write_lines(asvspoof2019_la.find_cm_protocol(root_path, part_name), lines)


def _write_asv_protocols(
    root_path: Path, part_name: str, test_clips: Sequence[_Clip], enrolment_clips: _ClipsBySpeaker
) -> None:
    spoofed_clips = [clip for clip in test_clips if clip.attack != NO_ATTACK]
    bonafide_clips = [clip for clip in test_clips if clip.attack == NO_ATTACK]
    trial_lines = [f"{clip.speaker_id} {clip.utterance_id} {clip.attack} spoof" for clip in spoofed_clips]
    enrolment_lines = []
    for speaker_id, clips in enrolment_clips.items():
        enrolment_lines.append(f"{speaker_id} {','.join(clip.utterance_id for clip in clips)}")
        for clip in bonafide_clips:
            label = "target" if clip.speaker_id == speaker_id else "nontarget"
            trial_lines.append(f"{speaker_id} {clip.utterance_id} bonafide {label}")
    _write_lines(asvspoof2019_la.find_asv_list(root_path, part_name, asvspoof2019_la.ASV_TRIAL_LIST), trial_lines)
    list_names = asvspoof2019_la.ASV_ENROLMENT_LISTS
    for index, list_name in enumerate(list_names):
        list_path = asvspoof2019_la.find_asv_list(root_path, part_name, list_name)
        _write_lines(list_path, enrolment_lines[index :: len(list_names)])


def _write_lines(path: str, lines: Sequence[str]) -> None:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _create_timit_layout(root_path: Path, speaker_count: int, clip_count: int) -> _ClipsBySpeaker:
    clips_by_speaker = {}
    for part_name, prefix in (("TRAIN", "MSA"), ("TEST", "MSB")):
        for speaker_index in range(speaker_count):
            speaker_id = f"{prefix}{speaker_index}"
            directory = root_path / part_name / "DR1" / speaker_id
            clips_by_speaker[speaker_id] = [
                _Clip(directory / f"SX{index + 1}.WAV", speaker_id, f"{speaker_id}_{index}")
                for index in range(clip_count)
            ]
    return clips_by_speaker


def _create_disguise_layout(root_path: Path, speaker_count: int, clip_count: int) -> _ClipsBySpeaker:
    clips_by_speaker: _ClipsBySpeaker = {}
    for part_name, shifts in (("train", (0,)), ("test", (0, *_TEST_SEMITONES))):
        for speaker_index in range(speaker_count):
            speaker_id = f"{part_name}{speaker_index:03}"
            clips_by_speaker[speaker_id] = []
            for semitones in shifts:
                directory = root_path / part_name / speaker_id / (f"sola{semitones:+}" if semitones else "original")
                clips_by_speaker[speaker_id] += [
                    _Clip(directory / f"{index}.wav", speaker_id, f"{speaker_id}_{index}", semitones=semitones)
                    for index in range(clip_count)
                ]
    return clips_by_speaker


LAYOUTS: dict[str, Callable[[Path, int, int], _ClipsBySpeaker]] = {
    "asvspoof2019_la": _create_la_layout,
    "timit": _create_timit_layout,
    "disguise": _create_disguise_layout,
}


def _write_clips(seed: int, clips: list[_Clip]) -> int:
    for clip in clips:
        voice = synthesis.Voice.sample_voice(create_rng(seed, clip.speaker_id))
        rng = create_rng(seed, "clip", clip.utterance_id)
        speech = synthesis.synthesise_speech(voice, rng.uniform(*_DURATION_RANGE_SECONDS), rng)
        samples = speech.samples if clip.attack == NO_ATTACK else VOCODERS[clip.attack](speech, rng)
        if clip.semitones:
            from spoofkit.dsp.shifting import PitchShifter

            blocks = PitchShifter()([samples.astype(np.float32)], len(samples), synthesis.SAMPLE_RATE, clip.semitones)
            samples = np.concatenate(list(blocks))
        samples = samples * (rng.uniform(*_RMS_RANGE) / samples.std())
        clip.path.parent.mkdir(parents=True, exist_ok=True)
        write_wav(clip.path, [convert_to_pcm(samples)], synthesis.SAMPLE_RATE)
    return len(clips)
