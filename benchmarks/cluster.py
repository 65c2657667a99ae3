"""One worker against two, and the local pool against Dask workers that are started before the timing."""

import subprocess
from contextlib import contextmanager

import numpy as np

from spoofkit.runtime.executors.batch_jobs import WORKER_VARIABLES

from harness import (
    ENVIRONMENT,
    SECONDS_PER_HOUR,
    Heading,
    measure_command,
    scale_count,
    write_wav_list,
)

SCHEDULER_ADDRESS = "tcp://127.0.0.1:18786"


@contextmanager
def start_dask_workers():
    """Run a local scheduler and two workers, with the environment that spoofkit gives its workers."""
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = (
        f"dask scheduler {local} --port 18786",
        f"dask worker {SCHEDULER_ADDRESS} {local} --nworkers 2 --nthreads 1",
    )
    processes = [
        subprocess.Popen(command.split(), env=ENVIRONMENT | WORKER_VARIABLES, stderr=subprocess.DEVNULL)
        for command in commands
    ]
    try:
        measure_command(
            f"spoofkit train-gmm --components 8 --iters 1 --cluster {SCHEDULER_ADDRESS} feats.h5 warm.h5",
            single_core=False,
        )
        yield
    finally:
        for process in processes[::-1]:
            process.terminate()
            process.wait()


def measure_executors():
    """Yield the best time of each task over three rounds that alternate the executors."""
    write_wav_list("many", 12000)
    commands = {
        "extraction": "extract-feats {} --type rpcc many.scp feats.h5",
        "EM, 10 iterations": "train-gmm {} feats.h5 ubm.h5",
        "scoring": "score {} ubm.h5 many.scp scores",
    }

    def measure_tasks(options):
        return [
            measure_command(f"spoofkit {command.format(options)}", single_core=False).seconds
            for command in commands.values()
        ]

    rounds = []
    for _ in range(3):
        local = measure_tasks("--nj 1"), measure_tasks("--nj 2")
        with start_dask_workers():
            rounds.append([*local, measure_tasks(f"--cluster {SCHEDULER_ADDRESS}")])
    yield Heading(("Task", "One worker", "Two", "Speed-up", "Two Dask workers", "Over the local pool"))
    task_seconds = dict(zip(commands, np.min(rounds, axis=0).T.tolist(), strict=True))
    task_seconds["all three"] = list(map(sum, zip(*task_seconds.values(), strict=True)))
    for task, (serial_seconds, pool_seconds, dask_seconds) in task_seconds.items():
        yield (
            task,
            f"{serial_seconds:.1f} s",
            f"{pool_seconds:.1f} s",
            f"{serial_seconds / pool_seconds:.2f}x",
            f"{dask_seconds:.1f} s",
            f"{100 * (dask_seconds / pool_seconds - 1):+.0f} %",
        )


def measure_memory():
    """Yield the cost of three commands on 10 and on 100 hours of audio."""
    commands = (
        "extract-feats --type lfcc many.scp feats.h5",
        "train-gmm --components 64 --iters 1 feats.h5 ubm.h5",
        "score ubm.h5 many.scp scores",
    )
    heading = ["Command"]
    columns = [[f"`{command.split()[0]}`" for command in commands]]
    for count in (scale_count(12_500), scale_count(125_000)):
        heading.append(f"{count:,} clips, {write_wav_list('many', count) / SECONDS_PER_HOUR:.0f} hours")
        columns.append([str(measure_command(f"spoofkit {command}", single_core=False)) for command in commands])
    yield Heading(heading)
    yield from zip(*columns, strict=True)
