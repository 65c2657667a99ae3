"""Runs spoofkit with a delay before each batch, so that a test can interrupt a command on a small input."""

import time
from functools import partial

from spoofkit.cli import main
from spoofkit.runtime.worker_pool import WorkerPool

BATCH_DELAY_SECONDS = 0.06


def call_after_delay(function, batch):
    time.sleep(BATCH_DELAY_SECONDS)
    return function(batch)


def run_delayed_command():
    map_batches = WorkerPool.map

    def map_with_delay(pool, function, *arguments, **options):
        return map_batches(pool, partial(call_after_delay, function), *arguments, **options)

    WorkerPool.map = map_with_delay
    main()
