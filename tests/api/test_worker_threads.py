"""The threads of numerical libraries in the workers of the Python API."""

from threadpoolctl import threadpool_info, threadpool_limits

from spoofkit.api.arguments import open_job


def count_blas_threads(_batch):
    return max(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def test_workers_have_one_blas_thread_and_the_caller_keeps_its_own():
    with threadpool_limits(2, "blas"):
        with open_job({"nj": 2}) as job:
            assert list(job.workers.map(count_blas_threads, ["a", "b"], "counting")) == [1, 1]
        assert count_blas_threads(None) == 2
