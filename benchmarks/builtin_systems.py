"""The built-in systems through each interface. The optional variable BENCHMARK_AUDIO replaces the proxy corpus."""

import os
from itertools import cycle
from pathlib import Path

import soundfile

from spoofkit import read_audio
from spoofkit.io.datadir import read_audio_set

from harness import (
    DATA_DIRECTORY,
    SAMPLE_RATE,
    SECONDS_PER_HOUR,
    Heading,
    format_comparison,
    format_real_time_factor,
    measure_command,
    measure_seconds,
    scale_count,
    write_long_recording,
    write_wav_list,
)

LONG_SECONDS = 600
CLIP_SECONDS = 2
PYTHON_CALL = "python -c 'import os, spoofkit; spoofkit.{}, nj=os.process_cpu_count())'"
ALL_SOURCES = ("one.wav", "clips", "long.wav")
SIZED_TASKS = {  # --skip-bad passes over excerpts of digital silence.
    "`check`": ("spoofkit check {}", ALL_SOURCES),
    "Python's `check_recordings`": (PYTHON_CALL.format('check_recordings("{}"'), ALL_SOURCES),
    "the recipe `benchmark`": ("spoofkit run benchmark --corpus {} --work exp", ("clips",)),
    "`check pitch-shift`": ("spoofkit check pitch-shift {}", ALL_SOURCES),
    "`score` with `voice`": ("spoofkit score --skip-bad speakers.h5 {}", ALL_SOURCES),
    "`compare`": ("spoofkit compare --skip-bad known.wav {}", ALL_SOURCES),
    "Python's `compare_recordings`": (PYTHON_CALL.format('compare_recordings("known.wav", "{}"'), ("one.wav",)),
}


def measure_latency():
    """Yield the time of the built-in systems on short clips, and of `general` on ten minutes."""
    write_wav_list("some", 200)
    first_path, second_path = sorted(Path("wav").iterdir())[:2]
    commands = {
        "check": f"spoofkit check {first_path}",
        "compare": f"spoofkit compare {first_path} {second_path}",
        "import": "python -c 'from transformers import Wav2Vec2Model'",
    }
    measure_command(commands["compare"])  # This downloads and compiles the models before the timing.
    seconds = measure_seconds(commands, 3)
    times = {"spoofkit": seconds["check"], "importing transformers' Wav2Vec2Model": seconds["import"]}
    yield format_comparison("`check` on one clip", times)
    yield format_comparison("`compare` on two clips", {"spoofkit": seconds["compare"], "`check`": seconds["check"]})
    write_long_recording("long.wav", LONG_SECONDS / SECONDS_PER_HOUR)
    usage = measure_command("spoofkit check long.wav")
    duration = soundfile.info("long.wav").duration
    yield "`check` on ten minutes", f"{format_real_time_factor(duration, usage.seconds)}; {usage}", "", ""


def write_sized_inputs(clip_count, sample_count):
    """Write long.wav of `sample_count` samples, a data directory of `clip_count` excerpts of it, and two clips."""
    utterances = read_audio_set(os.environ.get("BENCHMARK_AUDIO", DATA_DIRECTORY / "speech")).utterances
    with soundfile.SoundFile("long.wav", "w", SAMPLE_RATE, 1) as file:
        for index, utterance in enumerate(cycle(utterances[::2] + utterances[1::2])):
            samples = read_audio(utterance.source, channel=0, allow_upsample=True).clip(-1, 1)
            if index < 2:
                soundfile.write(("known.wav", "one.wav")[index], samples, SAMPLE_RATE)
            file.write(samples[: sample_count - file.frames])
            if file.frames == sample_count:
                break
    clip_length = CLIP_SECONDS * SAMPLE_RATE
    Path("clips").mkdir()
    with open("clips/wav.scp", "w") as wav_list, open("clips/utt2label", "w") as labels:
        for index, label in zip(range(clip_count), cycle(("bonafide", "spoof"))):  # No time depends on the labels.
            start = index * (sample_count - clip_length) // clip_count
            path = Path(f"clips/{index}.wav").resolve()
            soundfile.write(path, *soundfile.read("long.wav", clip_length, start, dtype="int16"))
            print(f"u{index:06} {path}", file=wav_list)
            print(f"u{index:06} {label}", file=labels)


def measure_sizes():
    """Yield the cost of each interface, on all cores, for one clip, for many, and for one long recording."""
    clip_count = scale_count(10_000)
    seconds = scale_count(3 * SECONDS_PER_HOUR)
    write_sized_inputs(clip_count, seconds * SAMPLE_RATE)
    Path("spk2utt").write_text("speaker known\n")
    measure_command("spoofkit enroll voice spk2utt known.wav speakers.h5 && spoofkit compare known.wav one.wav")
    yield Heading(("Task", "One clip", f"{clip_count:,} clips", f"One of {seconds / SECONDS_PER_HOUR:.2g} hours"))
    for task, (template, sources) in SIZED_TASKS.items():
        costs = {source: str(measure_command(template.format(source), single_core=False)) for source in sources}
        yield task, *(costs.get(source, "") for source in ALL_SOURCES)
