"""Recovery from a signal sent to a worker or to the main process at a random time, in 100 trials."""

import filecmp
import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import h5py
import psutil

from harness import (
    ENVIRONMENT,
    ComparisonRow,
    measure_command,
    write_wav_list,
)

COMMANDS = {
    "feats.h5": "extract-feats --nj 2 --type lfcc some.scp",
    "ubm.h5": "train-gmm --nj 2 --components 32 --iters 4 feats.h5",
    "scores": "score --nj 2 ubm.h5 some.scp",
}
SIGNAL_TARGETS = (
    "a worker, SIGKILL",
    "the command, SIGKILL",
    "the command, SIGTERM",
    "the process group, SIGKILL",
    "Ctrl-C",
)


def are_outputs_equal(actual_path, expected_path):
    """Return whether two score files, archives or UBMs hold the same values."""
    if not h5py.is_hdf5(expected_path):
        return filecmp.cmp(actual_path, expected_path, shallow=False)
    with h5py.File(actual_path) as actual, h5py.File(expected_path) as expected:
        names = ("data", "offsets", "keys") if "data" in expected else ("ubm/weights", "ubm/means", "ubm/variances")
        return all((actual[name][()] == expected[name][()]).all() for name in names)


def run_kill_trial(reference_path, target, delay):
    """Signal `target` after `delay` seconds. Return whether it was running, and whether the command recovered."""
    command = ["spoofkit", *COMMANDS[reference_path].split(), "work/out"]
    process = subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL, start_new_session=True)
    time.sleep(delay)
    was_running = process.poll() is None
    workers = []
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        workers = psutil.Process(process.pid).children()
        if "worker" in target:
            was_running = bool(workers)
            for worker in workers[:1]:
                worker.kill()
        else:
            signal_number = signal.SIGINT if target == "Ctrl-C" else getattr(signal, target.split()[-1])
            (os.kill if "command" in target else os.killpg)(process.pid, signal_number)
    status = process.wait(60)
    deadline = time.monotonic() + 3
    while (has_orphans := any(map(is_alive, workers))) and time.monotonic() < deadline:
        time.sleep(0.02)
    has_recovered = not has_orphans and (
        not os.path.exists("work/out") or are_outputs_equal("work/out", reference_path)
    )
    if "worker" in target:
        has_recovered &= status == 0
    else:
        measure_command(" ".join(command), single_core=False)
    has_recovered &= are_outputs_equal("work/out", reference_path) and os.listdir("work") == ["out"]
    os.remove("work/out")
    return was_running, has_recovered


def is_alive(process):
    """Return whether `process` exists and is not a zombie."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def measure_recovery():
    """Yield the number of recoveries for each of `SIGNAL_TARGETS`."""
    write_wav_list("some", 1000)
    os.mkdir("work")
    seconds = {
        name: measure_command(f"spoofkit {command} {name}", single_core=False).seconds
        for name, command in COMMANDS.items()
    }
    rng = random.Random(0)
    kill_counts = Counter()
    recovery_counts = Counter()
    while kill_counts.total() < 100:
        reference_path = rng.choice(list(COMMANDS))
        target = rng.choice(SIGNAL_TARGETS)
        was_running, has_recovered = run_kill_trial(reference_path, target, rng.uniform(0, seconds[reference_path]))
        if was_running or not has_recovered:
            kill_counts[target] += 1
        if was_running and has_recovered:
            recovery_counts[target] += 1
    for target in SIGNAL_TARGETS:
        yield ComparisonRow(f"kills: {target}", f"{recovery_counts[target]} of {kill_counts[target]} recovered")
