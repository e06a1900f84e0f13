"""Times workloads on a Ray cluster of two one-core nodes. `run.py` starts this in isolation."""

import os
import sys

import engines
from engines import OUTPUT, RELEASE, WORK, Run
from ray.cluster_utils import Cluster
from run import Engine, check, run_checked
from tables import heading, row

ON_RAY = {"spark.master": "ray", "vonk.ray.python": sys.executable}
# Ray goes on starting spare workers for a while, so a context runs each job several times.
WARM = {"spark.bench.rounds": "5"}


def rust(settings: dict[str, str]) -> Engine:
    return lambda workload, data, scale: engines.best_of(
        [RELEASE / "vonk-bench", workload, data, OUTPUT, scale], settings | WARM, 1
    )


def python(settings: dict[str, str]) -> Engine:
    return lambda workload, data, scale: engines.python(workload, data, scale, settings | WARM)


def with_bridge(workload: str) -> Run:
    command: list[object] = [RELEASE / "vonk-bench", workload, WORK, OUTPUT, 1]
    return engines.best_of(command, ON_RAY, 1, watch_children=True)


def main(scale: float) -> None:
    cluster = Cluster()
    for cpus in (0, 1, 1):
        cluster.add_node(
            num_cpus=cpus, num_gpus=0, node_ip_address="127.0.0.1", include_dashboard=False
        )
    os.environ["RAY_ADDRESS"] = cluster.address

    heading("Workload", "local[2], s", "Ray, s", "Ratio")
    for language, engine in {"Rust": rust, "Python": python}.items():
        for workload in ("wordcount", "sort", "join"):
            pair = [engine({"spark.master": "local[2]"}), engine(ON_RAY)]
            a, b = run_checked(workload, scale, pair)
            row(f"{workload}, {language}", a.seconds, b.seconds, b.seconds / a.seconds)

    heading("Workload", "Job, s", "Whole process, s", "Driver and bridge, MB")
    for workload, answer in {"hello": 100, "wide-shuffle": 2e6}.items():
        run = with_bridge(workload)
        check(workload, run.answer, [answer])
        row(workload, run.seconds, run.process_seconds, round(run.peak_megabytes))


if __name__ == "__main__":
    main(float(sys.argv[1]))
