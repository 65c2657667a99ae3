import os
import pickle
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from spoofkit.runtime.resume_cache import ResumeCache
from spoofkit.runtime.worker_pool import WorkerPool
from spoofkit.verdicts.abstention import Assessment
from spoofkit.verdicts.finding_status import FindingStatus

from faults import STAGES, is_clean_result, list_orphan_processes, start_until_checkpoint, wait_until
from support import COMMAND, read_archive, run_command, run_expecting_error, write_lines


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_workers_tasks_run_again(workload, stage):
    workload_directory, commands = workload
    with start_until_checkpoint(*commands[stage], "--nj=2") as process:
        wait_until(psutil.Process(process.pid).children)[0].kill()
        assert "its tasks run again" in process.stderr.read()
        assert process.wait() == 0
    assert is_clean_result(workload_directory, stage)


@pytest.mark.parametrize(
    ("stage", "signal_number"), [*((stage, signal.SIGKILL) for stage in STAGES), ("extraction", signal.SIGINT)]
)
def test_a_killed_command_resumes(workload, stage, signal_number):
    workload_directory, commands = workload
    with start_until_checkpoint(*commands[stage], "--nj=2") as process:
        process.send_signal(signal_number)
        assert process.wait()
    assert not Path("out").exists()
    assert "resuming" in run_command(*commands[stage], "--nj=3", "out").stderr
    assert is_clean_result(workload_directory, stage)


def test_stale_and_damaged_cache_entries_are_ignored(workload):
    workload_directory, commands = workload
    with start_until_checkpoint(*commands["extraction"], "--lpc-order=8"):
        pass
    with start_until_checkpoint(*commands["extraction"]):
        wait_until(lambda: len(os.listdir(".out.resume")) > 8)
    for entry_path in sorted(Path(".out.resume").iterdir(), key=os.path.getmtime)[-3:]:
        os.truncate(entry_path, 999)
    run_command(*commands["extraction"], "out")
    assert is_clean_result(workload_directory, "extraction")


@pytest.mark.parametrize("stage", STAGES)
def test_a_full_disk_is_an_error_and_a_rerun_completes(workload, stage):
    """A limit on file size makes writes fail as a full disk does, and needs no privileges."""
    workload_directory, commands = workload

    max_bytes = 1000 if stage == "scoring" else 9000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    process = subprocess.run(
        [*COMMAND, *commands[stage], "out"], capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert (process.returncode, "free some space" in process.stderr, "Traceback" in process.stderr) == (1, True, False)
    assert not list_orphan_processes()
    assert not os.listdir()
    run_command(*commands[stage], "out")
    assert is_clean_result(workload_directory, stage)


def test_an_utterance_that_keeps_ending_its_worker_is_named(workload):
    lines = (workload[0] / "wav.scp").read_text().splitlines()[:20]
    write_lines("wav.scp", [*lines, "u0005b kill -9 $PPID |"])
    command = ("extract-feats", "--allow-pipes", "--nj=2", "wav.scp", "out.h5")
    message = run_expecting_error(*command)
    assert "u0005b: kill -9 $PPID |: its worker keeps dying" in message
    assert "1 of 21" in message
    assert "its log" in message
    run_command(*command, "--skip-bad")
    assert len(read_archive("out.h5")) == 20


def test_a_crafted_cache_entry_runs_no_code():
    cache = ResumeCache("out")
    cache.create_directory()
    (cache.directory / "piece").write_bytes(b"cos\nmkdir\n(S'ran'\ntR.")
    assert cache.read_value("piece") is None
    assert not Path("ran").exists()
    pickle.loads((cache.directory / "piece").read_bytes())
    assert Path("ran").exists()


def test_libraries_get_one_thread_and_cores_follow_the_affinity_mask(clips):
    script = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
sys.argv[1:] = "extract-feats --type=nonlinear clips/a.wav out.h5".split()
from spoofkit.cli import main
try:
    main()
finally:
    import numba, threadpoolctl
    from spoofkit.threads import count_available_cores
    threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print(threads, numba.config.NUMBA_NUM_THREADS, count_available_cores())
"""
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "8")
    assert (
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True).stdout
        == "{1} 1 1\n"
    )


def test_each_version_of_a_kernel_has_its_own_cache_index():
    Path("kernel.py").write_text(
        "from spoofkit.dsp.jit import compile_kernel\n@compile_kernel\ndef twice(x):\n    return x + x\n"
    )
    script = "from kernel import twice; print(twice({}), sum(twice.stats.cache_hits.values()))"

    def start_process(value):
        return subprocess.Popen([sys.executable, "-c", script.format(value)], stdout=subprocess.PIPE, text=True)

    assert [process.communicate()[0] for process in [start_process(2), start_process(0.25)]] == ["4 0\n", "0.5 0\n"]
    assert len(list(Path().rglob("*.nbi"))) == 2
    assert start_process("2), twice(0.25").communicate()[0] == "4 0.5 2\n"


def test_results_keep_their_order():
    with WorkerPool(3) as workers:
        assert list(workers.map(sum, [[n, n] for n in range(40)], "")) == list(range(0, 80, 2))


def test_a_disk_that_fills_while_a_model_is_saved_gives_one_error(workload):
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (6000, 6000))
    command = [*COMMAND, "train-gmm", "--nj=1", "--components=2", "--iters=1", workload[0] / "extraction.out", "out"]
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert process.stderr.splitlines()[1:] == ["Error: out: cannot write: File too large; free some space and rerun"]


def test_a_stored_refusal_is_read_back_and_not_computed_again():
    assessments = [Assessment(0.0, None, status) for status in FindingStatus]
    cache = ResumeCache("out")
    cache.create_directory()
    cache.write_value("batch", assessments)
    assert cache.read_value("batch") == assessments
