"""Print benchmark results as Markdown tables. Run it on an idle machine."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import breadth
import builtin_systems
import challenges
import cluster
import evaluation
import features
import gmm
import gpu
import growth
import kills
import networks
import scale
import shifting
import speakers
from threadpoolctl import threadpool_info

from harness import BASELINE_HEADING, SETTINGS, Heading

DEFAULT_HEADING = ("Task", "spoofkit", "Peers", "Speed-up")
BENCHMARKS = {
    "experiment": scale.measure_experiment,
    "start-up": evaluation.measure_start_up,
    "features": features.measure_features,
    "source": features.measure_source_features,
    "networks": networks.measure_networks,
    "gpu": gpu.measure_gpu,
    "check": networks.measure_check,
    "general": builtin_systems.measure_latency,
    "built-in-sizes": builtin_systems.measure_sizes,
    "gmm": gmm.measure_gmm,
    "gmm-quality": gmm.measure_likelihood,
    "nonlinear": speakers.measure_nonlinear_features,
    "speakers": speakers.measure_verification,
    "ivector-quality": speakers.measure_ivector_eer,
    "shifting": shifting.measure_pitch_shifting,
    "evaluation": evaluation.measure_evaluation,
    "asvspoof5": challenges.measure_asvspoof5,
    "commands": breadth.measure_commands,
    "audio-peers": breadth.measure_audio_peers,
    "growth": growth.measure_growth,
    "front-ends": breadth.measure_frontends,
    "cluster": cluster.measure_executors,
    "memory": cluster.measure_memory,
    "kills": kills.measure_recovery,
    "official-size": scale.measure_official_size,
}
BASELINE_BENCHMARKS = {
    "experiment": scale.compare_versions,
    "start-up": evaluation.compare_versions,
    "features": features.compare_versions,
    "gmm": gmm.compare_versions,
}


def print_table(rows, heading):
    """Print each of `rows` as soon as it is measured. A first row that is a `Heading` replaces `heading`."""
    for row_index, row in enumerate(rows):
        if row_index == 0:
            column_names = row if isinstance(row, Heading) else heading
            print(f"| {' | '.join(column_names)} |\n{'|---' * len(column_names)}|")
        if not isinstance(row, Heading):
            print(f"| {' | '.join(row)} |", flush=True)


def main():
    """Run the benchmarks that the command line selects, each in a temporary directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--baseline", type=Path, help="time this other spoofkit executable in place of the peers")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each version with --baseline (default: 3)")
    parser.add_argument("--size", type=float, default=1.0, help="scale the inputs of the longer benchmarks")
    arguments = parser.parse_args()
    benchmarks = BASELINE_BENCHMARKS if arguments.baseline else BENCHMARKS
    unknown_names = sorted(set(arguments.names).difference(benchmarks))
    if unknown_names:
        parser.error(f"unknown benchmark {', '.join(unknown_names)}; choose from {', '.join(benchmarks)}")
    SETTINGS.baseline_path = arguments.baseline.absolute() if arguments.baseline else None
    SETTINGS.baseline_rounds = arguments.rounds
    SETTINGS.size = arguments.size

    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(f"BLAS: {blas['internal_api']} {blas['version']}, with its {blas.get('architecture', 'default')} kernels")
    for name in arguments.names or benchmarks:
        print(f"\n`{name}`\n")
        with tempfile.TemporaryDirectory() as work_directory, contextlib.chdir(work_directory):
            print_table(benchmarks[name](), BASELINE_HEADING if arguments.baseline else DEFAULT_HEADING)


if __name__ == "__main__":
    main()
