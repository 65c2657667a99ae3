"""Timing whole processes side by side, and the audio that they are timed on."""

import csv
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import soundfile

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
DATA_DIRECTORY = Path(os.environ.get("SPOOFKIT_TEST_DATA", BENCHMARK_DIRECTORY.parents[1] / "shared/data")).resolve()
SAMPLE_RATE = 16000
SECONDS_PER_HOUR = 3600
BASELINE = "baseline"

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
ENVIRONMENT = os.environ | dict.fromkeys(_THREAD_VARIABLES, "1")
ENVIRONMENT["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed programs have cached bytecode.

MALLOC_ENVIRONMENT = f"MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_={1 << 40}"
"""A command prefix that makes glibc retain freed memory, so that large temporary arrays cause fewer page faults."""


@dataclass
class Settings:
    """The options of run.py; see its help."""

    baseline_path: Path | None = None
    size: float = 1.0
    baseline_rounds: int = 3


SETTINGS = Settings()


class ResourceUsage(NamedTuple):
    """The wall-clock time, the peak memory of the largest process, and the CPU time of all processes."""

    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self):
        decimal_count = 2 if self.seconds < 2 else 1
        return f"{self.seconds:.{decimal_count}f} s, {self.megabytes:,.0f} MB"


class ComparisonRow(NamedTuple):
    """A row of the default table."""

    task: str
    spoofkit: str
    peers: str = ""
    speed_up: str = ""


class Heading(tuple):
    """The first row of a table whose columns are not those of `ComparisonRow`."""


BASELINE_HEADING = Heading(("Task", "spoofkit", "Baseline", "Time ratio", "CPU time ratio"))


def get_peer_command(script_name):
    """Return the shell command that runs `script_name` from peers/."""
    return f"python {BENCHMARK_DIRECTORY / 'peers' / script_name}"


def scale_count(count):
    """Return `count` multiplied by --size, and at least 1."""
    return max(1, round(count * SETTINGS.size))


def measure_command(command, single_core=True):
    """Run the shell `command` and return its `ResourceUsage`. Exit if it fails.

    GNU time starts it, because a child of this process would inherit this process's peak memory.
    """
    affinity_prefix = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if single_core else []
    start_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    start_time = time.perf_counter()
    process = subprocess.run(
        [*affinity_prefix, "time", "-f", "%M", "bash", "-c", command],
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    seconds = time.perf_counter() - start_time
    end_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        raise SystemExit(f"{command}\n{process.stderr.decode()}")
    user_seconds = end_usage.ru_utime - start_usage.ru_utime
    system_seconds = end_usage.ru_stime - start_usage.ru_stime
    return ResourceUsage(seconds, int(process.stderr.split()[-1]) / 1024, user_seconds + system_seconds)


def measure_programs(commands, round_count, single_core=True):
    """Run the dict `commands` in `round_count` rounds of alternating order. Return each name's fastest run."""
    usages = {name: [] for name in commands}
    for round_index in range(round_count):
        for name in reversed(commands) if round_index % 2 else commands:
            usages[name].append(measure_command(commands[name], single_core))
    return {name: min(samples) for name, samples in usages.items()}


def measure_seconds(commands, round_count):
    """Like `measure_programs` on one core, but return only the wall-clock seconds."""
    return {name: cost.seconds for name, cost in measure_programs(commands, round_count).items()}


def create_version_commands(command):
    """Return the shell `command` for this spoofkit and for the baseline, each in a separate working directory.

    Neither version reads or replaces the other's outputs. The shared inputs are in the parent directory.
    """
    for directory_name in ("current", "baseline/bin"):
        Path(directory_name).mkdir(parents=True, exist_ok=True)
    link_path = Path("baseline/bin/spoofkit")
    if not link_path.is_symlink():
        link_path.symlink_to(SETTINGS.baseline_path)
    return {
        "spoofkit": f"cd current; {command}",
        BASELINE: f'cd baseline; export PATH="$PWD/bin:$PATH"; {command}',
    }


def compare_with_baseline(task, command, single_core=True, round_factor=1):
    """Return a row under `BASELINE_HEADING` for the shell `command`; see `create_version_commands`.

    An untimed run first fills each version's bytecode and numba caches. Then come `round_factor` times --rounds.
    """
    commands = create_version_commands(command)
    measure_programs(commands, 1, single_core)
    usages = measure_programs(commands, SETTINGS.baseline_rounds * round_factor, single_core)
    current_usage = usages["spoofkit"]
    baseline = usages[BASELINE]
    return (
        task,
        *(f"{cost.seconds:.3f} s, {cost.megabytes:,.0f} MB" for cost in (current_usage, baseline)),
        f"{current_usage.seconds / baseline.seconds:.3f}",
        f"{current_usage.cpu_seconds / baseline.cpu_seconds:.2f}",
    )


def format_comparison(task, seconds, format_seconds="{:.2f} s".format):
    """Return a `ComparisonRow` from the dict `seconds`, whose keys are `spoofkit` and the peers' names."""
    peer_seconds = {name: value for name, value in seconds.items() if name != "spoofkit"}
    peer_text = ", ".join(f"{name} {format_seconds(value)}" for name, value in peer_seconds.items())
    speed_up = f"{min(peer_seconds.values()) / seconds['spoofkit']:.1f}x" if peer_seconds else ""
    return ComparisonRow(task, format_seconds(seconds["spoofkit"]), peer_text, speed_up)


def format_real_time_factor(audio_seconds, seconds):
    """Return the speed of processing `audio_seconds` of audio in `seconds`."""
    return f"{audio_seconds / seconds:,.0f}x real time"


def read_manifest():
    """Return a dict for each clip of the proxy corpus, with the keys path, part, speaker and attack."""
    with open(DATA_DIRECTORY / "speech/manifest.tsv") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def get_clip_path(clip):
    """Return the path of the FLAC file of the manifest row `clip`."""
    return DATA_DIRECTORY / "speech" / clip["path"]


def get_clip_label(clip):
    """Return `bonafide` or `spoof` for the manifest row `clip`."""
    return "bonafide" if clip["attack"] == "-" else "spoof"


def write_wav_list(name, clip_count):
    """Write NAME.scp with `clip_count` WAV clips of the proxy corpus, repeated as needed. Return their seconds."""
    Path("wav").mkdir(exist_ok=True)
    durations = {}
    for index, clip in enumerate(read_manifest()[:clip_count]):
        wav_path = Path(f"wav/{index}.wav").resolve()
        if not wav_path.exists():
            soundfile.write(wav_path, *soundfile.read(get_clip_path(clip), dtype="int16"))
        durations[wav_path] = soundfile.info(wav_path).duration
    entries = list(zip(range(clip_count), cycle(durations)))
    Path(f"{name}.scp").write_text("".join(f"u{index:07} {wav_path}\n" for index, wav_path in entries))
    return sum(durations[wav_path] for _, wav_path in entries)


def write_long_recording(output_path, hours):
    """Concatenate the clips that `write_wav_list` wrote until the recording lasts `hours`."""
    with soundfile.SoundFile(output_path, "w", SAMPLE_RATE, 1) as file:
        for wav_path in cycle(sorted(Path("wav").iterdir())):
            file.write(soundfile.read(wav_path, dtype="int16")[0])
            if file.frames >= hours * SECONDS_PER_HOUR * SAMPLE_RATE:
                return
