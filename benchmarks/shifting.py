"""Pitch shifting of a corpus, against a shell loop over each installed tool."""

import shutil
from functools import partial

from harness import (
    format_comparison,
    format_real_time_factor,
    measure_seconds,
    write_wav_list,
)

PEER_COMMANDS = {
    "SoX": "sox -D $path out/$key.wav pitch 400",
    "SoundTouch": "soundstretch $path out/$key.wav -pitch=4",
    "Rubber Band": "rubberband -q -p 4 $path out/$key.wav",
}


def measure_pitch_shifting():
    """Yield the throughput of SOLA and of the phase vocoder."""
    audio_seconds = write_wav_list("clips", 1000)
    commands = {"spoofkit": "spoofkit disguise --semitones 4 clips.scp shifted"}
    commands["vocoder"] = "spoofkit disguise --semitones 4 --method vocoder clips.scp shifted"
    for name, command in PEER_COMMANDS.items():
        if shutil.which(command.split()[0]):
            commands[name] = f"mkdir -p out; while read -r key path; do {command}; done < clips.scp"
    seconds = measure_seconds(commands, 1)
    format_speed = partial(format_real_time_factor, audio_seconds)
    vocoder_seconds = seconds.pop("vocoder")
    yield format_comparison("SOLA, 1,000 clips", seconds, format_speed)
    peer_vocoders = {name: value for name, value in seconds.items() if name == "Rubber Band"}
    yield format_comparison("phase vocoder, 1,000 clips", {"spoofkit": vocoder_seconds} | peer_vocoders, format_speed)
