"""Writes one part of the pitch-shift corpus: unshifted and shifted excerpts of field recordings, as a data directory.

Usage: make_examples.py FIELD_DIR ACOUSTICS_DIR train|dev|test OUTPUT_DIR
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from spoofkit.arrays import Samples
from spoofkit.dsp.shifting import METHODS, PitchShifter
from spoofkit.io.audio import AudioOptions, AudioStream, Recording
from spoofkit.io.datadir import DataDir, Utterance, read_audio_set
from spoofkit.io.provenance import format_lineage
from spoofkit.seeding import create_rng
from spoofkit.transforms.additive_noise import AdditiveNoise
from spoofkit.transforms.base import Transform
from spoofkit.transforms.codecs import AacCodec, G711Codec, GsmCodec, Mp3Codec, OpusCodec
from spoofkit.transforms.room import RoomResponse
from spoofkit.transforms.stream import Audio

RATE = 16000
TOOLS = ("sox", "soundtouch", "rubberband")
PART_ORIGINS = {
    "train": "asvspoof2019-a asvspoof2021-df asvspoof2021-la children diatribe e1tts edge-tts ez-vc freev fsdd-8k "
    "google-wavefit hifigan hiftnet languagecodec librispeech-train malaya maskgct picovoice-commands "
    "picovoice-wakewords voxceleb-sample",
    "dev": "commonvoice commonvoice-v1 dia-voices emotional-tts fisher-telephone l2-adults linearvc meanvc mfa polly "
    "speechbot vocos voicefixer voxceleb1",
    "test": "calls coqui-vctk elevenlabs-previews flashspeech freesound-voices gigaspeech-mini india-phone-a "
    "kokoro-samples korean-rooms parkinson-youtube ravdess speko-arena voicecraft yourtts",
}
MAX_SECONDS = {"train": 4, "dev": 7, "test": 8}
MAX_SYNTHETIC_COUNT = 50  # per origin and part, because an origin's synthetic recordings share few voices
PEAK = 0.5  # leaves headroom for the shifters


@dataclass(frozen=True)
class Degrader:
    """Applies random acoustics and channels, with the same distribution for both classes."""

    rooms: tuple[Utterance, ...]
    microphones: tuple[Utterance, ...]
    noises: list[Samples]

    def apply_acoustics(self, samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
        """Return `samples` after what precedes a shifter: perhaps a room, a microphone and ambient noise."""
        for responses, probability in ((self.rooms, 0.25), (self.microphones, 0.15)):
            if rng.random() < probability:
                samples = apply_transform(RoomResponse(responses=responses), samples, rate, rng)
        if rng.random() < 0.2:
            noise = self.noises[rng.integers(len(self.noises))]
            noise = np.take(noise, rng.integers(len(noise)) + np.arange(len(samples) * RATE // rate + 2), mode="wrap")
            noise = soxr.resample(noise, RATE, rate)[: len(samples)]
            gain = 10 ** (-rng.uniform(10, 35) / 20) * samples.std() / (noise.std() + 1e-9)
            samples = samples + np.float32(gain) * noise
        return samples

    def apply_channel(self, samples: Samples, rng: np.random.Generator) -> tuple[Samples, str]:
        """Return `samples`, at `RATE`, after what follows a shifter, and the name of that condition."""
        condition = str(rng.choice(("clean", "lowpass", "telephone", "codec", "noise"), p=(0.4, 0.15, 0.2, 0.15, 0.1)))
        transform: Transform
        if condition == "clean":
            return samples, condition
        if condition == "lowpass":  # the band edges that downward shifts leave, so that an edge alone is no cue
            low_rate = RATE * 2 ** -rng.uniform(0.05, 1)
            return soxr.resample(soxr.resample(samples, RATE, low_rate), low_rate, RATE), condition
        if condition == "telephone":
            transform = (GsmCodec(), GsmCodec(), G711Codec(), OpusCodec(kbps=8))[rng.integers(4)]
        elif condition == "codec":
            codecs = (Mp3Codec(kbps=24), Mp3Codec(kbps=32), Mp3Codec(kbps=48), AacCodec(), OpusCodec(kbps=20))
            transform = codecs[rng.integers(len(codecs))]
        else:
            transform = AdditiveNoise(snr=rng.uniform(15, 45))
        return apply_transform(transform, samples, RATE, rng), condition


def apply_transform(transform: Transform, samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Return `samples` after `transform`, whose draws `rng` seeds."""
    return np.concatenate(list(transform(Audio([samples], rate), str(rng.integers(1 << 32))).blocks))


def normalise_peak(samples: Samples) -> Samples:
    """Return `samples` scaled to a peak of `PEAK`."""
    return samples * np.float32(PEAK / (np.abs(samples).max() + 1e-9))


def shift_pitch(samples: Samples, rate: int, tool: str, semitones: float, rng: np.random.Generator | None) -> Samples:
    """Return `samples` shifted by `tool`, with settings that `rng` draws, or with its defaults if `rng` is None."""
    if rng and tool in METHODS:
        shifter = PitchShifter(tool).randomise_settings(rng)
        return np.concatenate(list(shifter([samples], len(samples), rate, semitones)))
    draw = rng.random() if rng else 1
    stretch_factor = 1.0
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/input.wav", f"{directory}/output.wav"]
        soundfile.write(paths[0], normalise_peak(samples), rate)
        if tool == "sox":
            segment_ms = [f"{30 + 300 * draw:.0f}"] if draw < 0.2 else []
            command = ["sox", "-R", *paths, "pitch", f"{100 * semitones:.0f}", *segment_ms]
        elif tool == "soundtouch":
            command = ["soundstretch", *paths, f"-pitch={semitones}", *(["-speech"] if draw < 0.25 else [])]
        elif rng:  # Rubber Band stretches and then resamples, and its resampler takes most of its time
            stretch_factor = 2 ** (semitones / 12)
            command = ["rubberband", "--fine" if draw < 0.1 else "--fast", f"--time={stretch_factor}", *paths]
        else:
            command = ["rubberband", f"--pitch={semitones}", *paths]
        subprocess.run(command, check=True, capture_output=True)
        return soxr.resample(soundfile.read(paths[1], dtype="float32")[0], rate * stretch_factor, rate)


def draw_semitones(rng: np.random.Generator) -> float:
    """Return a shift of 1 to 12 semitones in either direction, mostly 2 to 8, and an integer half of the time."""
    magnitude = rng.uniform(*((1, 2), (1.5, 4), (2, 8.5), (8, 12))[rng.choice(4, p=(0.05, 0.2, 0.62, 0.13))])
    return float(rng.choice((-1, 1)) * round(magnitude, int(rng.choice((0, 2)))))


def select_recordings(field: DataDir, part: str) -> list[Utterance]:
    """Return the recordings of `part`. No origin is in two parts, and only `test` has recordings for measurement."""
    groups = defaultdict[tuple[str, str], list[Utterance]](list)
    for utterance in field.utterances:
        origin, label, use = (field.columns[name][utterance.id] for name in ("origin", "label", "use"))
        if origin in PART_ORIGINS[part].split() and (use == "any" or part == "test"):
            groups[origin, label].append(utterance)
    return [
        utterance
        for (_, label), utterances in groups.items()
        for utterance in utterances[: MAX_SYNTHETIC_COUNT if label == "fake" else None]
    ]


def generate_copies(
    utterance: Utterance, index: int, part: str, degrader: Degrader
) -> Iterator[tuple[Samples, str, float, str]]:
    """Yield the samples at `RATE`, the tool, the shift and the condition of each copy of the `index`-th recording."""
    rng = create_rng(0, "pitch-shift", utterance.id)
    stream = AudioStream(utterance, None, AudioOptions(channel=0))
    recording, native_rate = np.concatenate(list(stream)), stream.rate
    if part == "test":
        samples = recording[: MAX_SECONDS[part] * native_rate]
        yield soxr.resample(samples, native_rate, RATE), "-", 0, "clean"
        if index % 2 == 0:
            tool, semitones = TOOLS[index % len(TOOLS)], float(rng.choice((-1, 1)) * rng.integers(2, 9))
            rate = int(rng.choice((native_rate, min(RATE, native_rate))))
            shifted = shift_pitch(soxr.resample(samples, native_rate, rate), rate, tool, semitones, None)
            yield soxr.resample(shifted, rate, RATE), tool, semitones, "clean"
        return
    for copy_index, is_shifted in enumerate((False, True, False, True, True) if part == "train" else (False, True)):
        length = MAX_SECONDS[part] * native_rate
        start = rng.integers(max(1, len(recording) - length))
        rate = native_rate if rng.random() < 0.35 else min(RATE, native_rate)
        samples = soxr.resample(recording[start : start + length], native_rate, rate)
        is_degraded = copy_index > 0 if part == "train" else index % 2 == 0
        if is_degraded:
            samples = degrader.apply_acoustics(samples, rate, rng)
        tool, semitones, condition = "-", 0.0, "clean"
        if is_shifted:
            tool = str(rng.choice((*TOOLS, *METHODS), p=(0.28, 0.28, 0.22, 0.12, 0.1)))
            semitones = draw_semitones(rng)
            samples = shift_pitch(samples, rate, tool, semitones, rng)
        samples = normalise_peak(soxr.resample(samples, rate, RATE))
        if is_degraded:
            samples, condition = degrader.apply_channel(samples, rng)
        yield samples, tool, semitones, condition


def write_part(field_path: str, acoustics_path: str, part: str, output_path: str) -> None:
    """Write the audio and the tables of `part` to the directory `output_path`."""
    field = read_audio_set(field_path)
    rooms, microphones, noises = (
        tuple(read_audio_set(f"{acoustics_path}/{name}").utterances) for name in ("rooms", "microphones", "noise")
    )
    noise_samples = [np.concatenate(list(AudioStream(noise, RATE, AudioOptions(0, True)))) for noise in noises]
    degrader = Degrader(rooms, microphones, noise_samples)
    output_directory = Path(output_path).absolute()
    (output_directory / "audio").mkdir(parents=True, exist_ok=True)
    tables = defaultdict[str, list[str]](list)
    for index, utterance in enumerate(select_recordings(field, part)):
        lineage = format_lineage(Recording(utterance, AudioOptions(channel=0)).compute_fingerprint())
        copies = generate_copies(utterance, index, part, degrader)
        for copy_index, (samples, tool, semitones, condition) in enumerate(copies):
            copy_id = f"{utterance.id}-{copy_index}"
            audio_path = output_directory / "audio" / f"{copy_id}.wav"
            soundfile.write(audio_path, normalise_peak(samples), RATE)
            row = {
                "wav.scp": audio_path,
                "utt2label": "disguised" if semitones else "original",
                "utt2attack": tool,
                "utt2semitones": f"{semitones:g}",
                "utt2condition": condition,
                "utt2source": utterance.id,
                "utt2lineage": lineage,
                "utt2origin": field.columns["origin"][utterance.id],
                "utt2speech": field.columns["label"][utterance.id],
            }
            for table_name, value in row.items():
                tables[table_name].append(f"{copy_id} {value}\n")
    for table_name, lines in sorted(tables.items()):  # wav.scp comes last, and so marks a complete directory
        (output_directory / table_name).write_text("".join(sorted(lines)), encoding="utf-8")


if __name__ == "__main__":
    write_part(*sys.argv[1:])
