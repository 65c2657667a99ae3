"""Every command that reads audio, and every front-end, on one short file, on many, and on a long one."""

import shutil
from pathlib import Path

import soundfile

from spoofkit.features import FRONTENDS

from harness import (
    SAMPLE_RATE,
    Heading,
    get_peer_command,
    measure_command,
    measure_programs,
    write_long_recording,
    write_wav_list,
)

COMMANDS = {
    "validate-data": "validate-data {}",
    "audit": "audit {}",
    "trim-silence": "trim-silence {} out",
    "add-noise": "add-noise --noise white --snr 10 {} out",
    "apply-channel": "apply-channel --through 4khz {} out",
    "disguise": "disguise --semitones 4 {} out",
    "augment": "augment --speeds 1.1 {} out",
    "extract-feats": "extract-feats --type lfcc {} feats.h5",
    "copy-feats": "copy-feats feats.h5 ark:feats.ark",
    "train-gmm": "train-gmm --components 16 --iters 1 feats.h5 ubm.h5",
    "score": "score ubm.h5 {} scores",
}
SLOW_FRONTENDS = ("nonlinear", "chaotic")  # These skip the larger inputs.
SOX_EFFECTS = {
    "trim-silence": "silence 1 0.01 1% reverse silence 1 0.01 1% reverse",
    "add-noise": "synth whitenoise mix",  # SoX cannot set the SNR.
    "apply-channel": "sinc -3900",
    "disguise": "pitch 400",
    "augment": "speed 1.1",
}


def measure_row(task, command, sources):
    """Return `task` and the cost, on all cores, of the template `command` on each list named in `sources`."""
    costs = []
    for source in sources:
        costs.append(
            measure_command(command.format(f"{source}.scp").replace("feats.h5", f"{source}.h5"), single_core=False)
        )
        shutil.rmtree("out", ignore_errors=True)
    return task, *map(str, costs)


def write_inputs():
    """Write the lists of half-second clips and of long recordings."""
    write_wav_list("clips", 1000)
    Path("short").mkdir()
    for index in range(500):
        samples, _ = soundfile.read(f"wav/{index}.wav", start=SAMPLE_RATE // 2, stop=SAMPLE_RATE, dtype="int16")
        soundfile.write(f"short/{index}.wav", samples, SAMPLE_RATE)
    for name, count in (("one", 1), ("thousand", 1000), ("ten-thousand", 10_000), ("many", 100_000)):
        Path(f"{name}.scp").write_text("".join(f"u{index:06} short/{index % 500}.wav\n" for index in range(count)))
    for name, hours in (("long", 3), ("half-hour", 0.5), ("minutes", 0.05)):
        write_long_recording(f"{name}.wav", hours)
        Path(f"{name}.scp").write_text(f"long {name}.wav\n")


def measure_commands():
    """Yield the cost of each command at four input sizes."""
    write_inputs()
    sources = ("one", "ten-thousand", "many", "long")
    yield Heading(("Command", "One short file", "10,000", "100,000", "One of 3 hours"))
    yield measure_row("reading alone, in one process", f"{get_peer_command('reading.py')} {{}}", sources)
    for name, command in COMMANDS.items():
        yield measure_row(f"`{name}`", f"spoofkit {command}", sources)
    yield measure_row("Python's `score_file`, in one process", f"{get_peer_command('api.py')} {{}} ubm.h5", sources)


def measure_audio_peers():
    """Yield each transform's time and speed-up over SoX or a Python script. Only the long recording gets all cores."""
    write_inputs()
    yield Heading(("Command", "One short file", "1,000 clips", "One of 3 hours"))
    for name, effect in SOX_EFFECTS.items():
        cells = []
        for list_path in ("one.scp", "clips.scp", "long.scp"):
            spoofkit_command = f"spoofkit {COMMANDS[name].format(list_path)}"
            script = f"{get_peer_command('audio.py')} {name} {list_path}"
            loop = f"mkdir out; while read -r key path; do sox -D $path out/$key.wav {effect}; done < {list_path}"
            commands = {"spoofkit": spoofkit_command} | ({} if list_path == "one.scp" else {"SoX": loop})
            commands |= {} if (name, list_path) == ("disguise", "long.scp") else {"Python": script}
            commands = {program: f"{command} && rm -r out" for program, command in commands.items()}
            usages = measure_programs(commands, 2, single_core=list_path != "long.scp")
            seconds = {program: usage.seconds for program, usage in usages.items()}
            spoofkit_seconds = seconds.pop("spoofkit")
            fastest_peer = min(seconds, key=seconds.__getitem__)
            cells.append(f"{spoofkit_seconds:.2f} s, {seconds[fastest_peer] / spoofkit_seconds:.1f}x {fastest_peer}")
        yield f"`{name}`", *cells


def measure_frontends():
    """Yield the cost of each front-end at up to five input sizes."""
    write_inputs()
    yield Heading(("Front-end", "One short file", "1,000", "One of 3 minutes", "10,000", "One of 30 minutes"))
    for name in sorted(FRONTENDS.list_names(with_entry_points=False)):
        sources = ("one", "thousand", "minutes", "ten-thousand", "half-hour")[: 3 if name in SLOW_FRONTENDS else None]
        command = f"spoofkit extract-feats --type {name} {{}} out.h5"
        measure_command(command.format("one.scp"))  # This compiles the numba kernels.
        yield measure_row(f"`{name}`", command, sources)
