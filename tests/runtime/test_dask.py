import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from spoofkit.io.model_file import read_model
from spoofkit.runtime.executors import cluster
from spoofkit.runtime.executors.batch_jobs import BatchJobs
from spoofkit.runtime.executors.cluster_file import QUEUES, read_cluster_file

from faults import STAGES, is_clean_result, list_orphan_processes, read_content, start_until_checkpoint, wait_until
from support import COMMAND, ROOT, run_command, run_expecting_error, run_recipe, write_lines

distributed = pytest.importorskip("distributed")
pytest.importorskip("dask_jobqueue")  # registers its configuration, which the tests modify temporarily
HAS_SLURM = shutil.which("sinfo") and "SLURM_CONF" in os.environ
needs_slurm = pytest.mark.skipif(not HAS_SLURM, reason="no Slurm: see docs/development.md")
SETTINGS = """jobs: 2
slurm:
  cores: 1
  memory: 2GB
  scheduler-options: {{host: 127.0.0.1}}
  worker-extra-args: [--host, 127.0.0.1]
  log-directory: {directory}
"""


@pytest.fixture
def slurm(tmp_path_factory):
    """A cluster file. No job may be left at the end."""
    directory = tmp_path_factory.mktemp("cluster")
    yield str(write_lines(directory / "slurm.yaml", [SETTINGS.format(directory=directory)]))
    wait_until(lambda: not list_job_ids() and not list_orphan_processes(), 30)
    assert not list(directory.rglob("key.pem"))


def list_job_ids(*options):
    return subprocess.run(["squeue", "-h", "-o%i", *options], capture_output=True, text=True, check=True).stdout.split()


def create_job_script(cluster_path):
    scheduler = SimpleNamespace(address="tls://127.0.0.1:1")
    jobs = BatchJobs(read_cluster_file(cluster_path), scheduler, cluster.Connection("", str(Path.cwd())))
    return jobs.create_job("job1").job_script()


def test_a_running_scheduler_gives_the_serial_result(workload, monkeypatch):
    workload_directory, commands = workload
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with monkeypatch.context() as patch:
        patch.chdir("/")
        local_cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options)
    with local_cluster:
        run_command(
            *commands["scoring"][:2],
            os.path.relpath(workload_directory / "wav.scp"),
            "--cluster",
            local_cluster.scheduler_address,
            "out",
        )
        assert is_clean_result(workload_directory, "scoring")
        write_lines("wav.scp", ["a missing.wav"])
        assert "a: missing.wav: cannot be read" in run_expecting_error(
            "score", "--cluster", local_cluster.scheduler_address, commands["scoring"][1], "wav.scp"
        )


@pytest.mark.parametrize("queue", QUEUES)
def test_each_example_gives_a_job_script_with_tls(queue):
    script = create_job_script(cluster.resolve_cluster(f"conf/{queue}.yaml"))
    for expected_text in (
        "--tls-key",
        "--nthreads 1",
        "OPENBLAS_NUM_THREADS=1",
        "--preload spoofkit.runtime.executors.tls",
        "--preload-nanny spoofkit.runtime.executors.tls",
    ):
        assert expected_text in script


def test_site_and_file_settings_reach_the_job():
    lines = ["slurm: {memory: 8GB, shared-temp-directory: /scratch, job-script-prologue: [module load python]}"]
    with cluster.import_dask()[0].config.set({"jobqueue.slurm.cores": 4}):
        script = create_job_script(write_lines("c.yaml", lines))
    assert "module load python" in script
    assert "--nworkers 4" in script


def test_deprecated_keys_reach_the_job_without_a_warning():
    site_settings = {"jobqueue.slurm.env-extra": ["module load python"], "jobqueue.slurm.job-extra": ["--qos=long"]}
    with cluster.import_dask()[0].config.set(site_settings):
        site_script = create_job_script(write_lines("site.yaml", ["slurm: {memory: 2GB, extra: [--lifetime, 1h]}"]))
        file_script = create_job_script(
            write_lines("file.yaml", ["slurm: {memory: 2GB, env-extra: [module load gcc]}"])
        )
    for expected_text in ("module load python", "#SBATCH --qos=long", "--lifetime 1h"):
        assert expected_text in site_script
    assert "module load gcc" in file_script
    assert "module load python" not in file_script


def test_invalid_cluster_arguments_are_errors(clips):
    for lines, message in (
        (["slurm: [oops"], "is not YAML"),
        (["jobs: 2"], "one of slurm, sge"),
        (["jobs: many", "slurm: {}"], "whole number"),
        (["slurm: {walltime: 1:00:00}"], "in quotes"),
        (["slurm: {wall-time: '1:00:00'}"], "unknown key slurm.wall-time; did you mean walltime?"),
    ):
        assert message in run_expecting_error(
            "extract-feats", "--cluster", write_lines("c.yaml", lines), "clips", "out.h5"
        )
    assert "neither a file nor an address" in run_expecting_error(
        "extract-feats", "--cluster=nowhere", "clips", "out.h5"
    )


@needs_slurm
def test_the_recipe_gives_the_same_table_everywhere(corpus, slurm):
    recipe_arguments = (
        "asvspoof2019_la",
        "--corpus",
        corpus / "LA",
        "--systems=lfcc-gmm",
        "--components=8",
        "--bootstrap=20",
    )
    execution_flags = {"one": "--nj=1", "two": "--nj=2", "slurm": f"--cluster={slurm}"}
    first_job_id = int(subprocess.check_output(["sbatch", "--parsable", "--output=/dev/null", "--wrap=true"]))
    tables = [run_recipe(*recipe_arguments, "--work", work, flag).stdout for work, flag in execution_flags.items()]
    assert not list_job_ids()
    assert (
        int(subprocess.check_output(["sbatch", "--parsable", "--output=/dev/null", "--wrap=true"])) == first_job_id + 3
    )
    assert tables[0] == tables[1] == tables[2]
    for work in ("two", "slurm"):
        assert read_content(f"{work}/feats/lfcc.clean.h5") == read_content("one/feats/lfcc.clean.h5")
        actual_arrays, expected_arrays = (
            read_model(f"{name}/parts/clean/lfcc-gmm.h5").arrays for name in (work, "one")
        )
        for name in actual_arrays:
            np.testing.assert_allclose(actual_arrays[name], expected_arrays[name], rtol=1e-9)
    assert list(Path(slurm).parent.iterdir()) == [Path(slurm)]


@needs_slurm
@pytest.mark.parametrize("stage", STAGES)
def test_cancelled_jobs_are_replaced(workload, slurm, stage):
    workload_directory, commands = workload
    with start_until_checkpoint(*commands[stage], "--cluster", slurm) as process:
        subprocess.run(["scancel", *list_job_ids()], check=True)
        assert process.wait(120) == 0, process.stderr.read()
        assert not list_job_ids()
    assert is_clean_result(workload_directory, stage)


@needs_slurm
def test_jobs_are_cancelled_after_sigkill(workload, slurm):
    workload_directory, commands = workload
    with start_until_checkpoint(*commands["extraction"], "--cluster", slurm) as process:
        process.kill()
    wait_until(lambda: not list_job_ids())
    assert "resuming" in run_command(*commands["extraction"], "out").stderr
    assert is_clean_result(workload_directory, "extraction")


@needs_slurm
def test_other_clients_are_rejected_and_sigint_cancels_the_jobs(slurm):
    script = "import os, time; print(os.environ['SPOOFKIT_CLUSTER'], flush=True); time.sleep(99)"
    with subprocess.Popen(
        [*COMMAND, "with-cluster", slurm, sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            directory = Path(process.stdout.readline().strip())
            address = (directory / "address").read_text()
            assert address.startswith("tls://127.0.0.1:")
            assert directory.stat().st_mode & 0o077 == 0
            other_credentials = distributed.Security.temporary()
            other_credentials.tls_ca_file = str(
                directory / "certificate.pem"
            )  # it trusts the scheduler, but has another key
            for arguments in (
                {"address": address, "security": other_credentials},
                {"address": address.replace("tls", "tcp")},
            ):
                with pytest.raises((OSError, TimeoutError)):
                    distributed.Client(timeout=1, **arguments)
            distributed.Client(address, security=cluster.Connection(address, str(directory)).create_security()).close()
            assert len(list_job_ids()) == 2
        finally:
            process.send_signal(signal.SIGINT)
    assert not list_job_ids()


@needs_slurm
def test_rejected_and_failing_jobs_are_errors(clips, slurm):
    settings = Path(slurm).read_text().replace("jobs: 2", "jobs: 1")
    for line, message in (
        ("queue: absent", "nvalid partition"),
        ("python: /bin/false", "see the logs in"),
        ("colour: red", "colour"),
    ):
        write_lines(slurm, [f"{settings}  {line}"])
        assert message in run_expecting_error("extract-feats", "--cluster", slurm, "clips", "out.h5")


@needs_slurm
def test_the_documented_array_script_equals_an_unsharded_run(workload):
    workload_directory, _ = workload
    script = (ROOT / "docs/cluster.md").read_text().split("```sh\n")[1].split("```")[0]
    write_lines("data/train/wav.scp", (workload_directory / "wav.scp").read_text().splitlines()[:16])
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], check=True, env=os.environ | {"PATH": path})
    run_command("extract-feats", "--type=lfcc", "data/train", "whole.h5")
    assert read_content("lfcc.h5") == read_content("whole.h5")
