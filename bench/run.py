"""Times vonk beside Spark in one run, and checks that their results agree."""

import argparse
import hashlib
import math
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import engines
import event_log
import operators
from engines import OUTPUT, RELEASE, ROOT, WORK, Run
from tables import heading, row

Engine = Callable[[str, Path, float], Run]

SUITES = """rust python rust-operators python-operators duckdb bare growth processes ray
    scheduler shapes ui memory python-memory"""
SHUFFLING = ["wordcount", "sort", "join", "group", "pagerank"]
ALL_SEVEN = [*SHUFFLING, "chain", "kmeans"]
WORD_FILES = {"wordcount": "words", "wordcount-few": "few-words", "wordcount-long": "long-words"}
INPUTS = {
    **{workload: [name] for workload, name in WORD_FILES.items()},
    "chain": [],
    "sort": ["records"],
    "join": ["orders", "users"],
    "group": ["orders"],
    "pagerank": ["edges"],
    "kmeans": ["points", "few-points"],
    "kmeans-loops": ["few-points"],
    "tiny": [],
    "hello": [],
}


def data_set(name: str, scale: float) -> Path:
    path = WORK / f"data-{scale}" / f"{name}.txt"
    if not path.exists():
        unfinished = WORK / path.name
        subprocess.run([RELEASE / "vonk-bench", "generate", unfinished, str(scale)], check=True)
        path.parent.mkdir(exist_ok=True)
        unfinished.rename(path)
    return path


def saved_digest(workload: str) -> str:
    """Rows with equal keys may come in any order, so keys and rows are hashed apart."""
    lines = [
        line for part in sorted(OUTPUT.glob("part-*")) for line in part.read_bytes().splitlines()
    ]
    keys = [line[:10] if workload == "sort" else line.rsplit(b",")[-1] for line in lines]
    return hashlib.sha256(b"\n".join(keys + sorted(lines))).hexdigest()


def run_checked(workload: str, scale: float, contenders: list[Engine]) -> list[Run]:
    files = [data_set(name, scale) for name in INPUTS[workload]]
    program, data = (
        ("wordcount", files[0]) if workload in WORD_FILES else (workload, WORK / f"data-{scale}")
    )
    runs, digests = [], set()
    for engine in contenders:
        runs.append(engine(program, data, scale))
        digests.add(saved_digest(workload))
        check(workload, runs[-1].answer, runs[0].answer)
    if len(digests) > 1:
        sys.exit(f"{workload}: the engines saved different output")
    return runs


def check(workload: str, answer: list[float], expected: list[float]) -> None:
    if len(answer) != len(expected) or not all(map(math.isclose, answer, expected)):
        sys.exit(f"{workload}: got {answer[:8]}, expected {expected[:8]}")


def versus(names: tuple[str, str], pair: list[Engine], workloads: list[str], scale: float) -> None:
    ours, theirs = names
    heading("Workload", f"{ours}, s", f"{theirs}, s", "Ratio", f"{ours}, MB", f"{theirs}, MB")
    ratios = {}
    for workload in workloads:
        runs = run_checked(workload, scale, pair)
        a, b = (run.process_seconds if workload == "hello" else run.seconds for run in runs)
        ratios[workload] = b / a
        row(workload, a, b, f"{b / a:.1f}", *(round(run.peak_megabytes) for run in runs))
    for names_of_mean in (SHUFFLING, ALL_SEVEN):
        if ratios.keys() >= set(names_of_mean):
            mean = statistics.geometric_mean(ratios[name] for name in names_of_mean)
            print(f"\nGeometric mean of {', '.join(names_of_mean)}: {mean:.1f}")


def bare(scale: float) -> None:
    heading("Workload", "vonk, s", "Bare loop, s", "vonk / bare")
    data = data_set("few-points", scale).parent
    for workload in ("chain", "kmeans", "kmeans-loops"):
        ours = engines.python(workload, data, scale, rounds=engines.ROUNDS)
        loop = engines.script("bare.py")(workload, data, scale)
        if workload == "chain":
            check(workload, ours.answer, loop.answer)
        row(workload, ours.seconds, loop.seconds, ours.seconds / loop.seconds)


def growth(scale: float) -> None:
    """Two cores against one, and ten times the input against one time."""
    heading("Workload", "Rust, 10x", "Rust, two cores", "Python, 10x", "Python, two cores")
    for workload in ALL_SEVEN:
        cells = []
        for engine in (engines.rust, engines.python):
            two, one = (partial(engine, settings={"spark.master": f"local[{n}]"}) for n in (2, 1))
            large, alone = run_checked(workload, scale, [two, one])
            [small] = run_checked(workload, scale / 10, [two])
            cells += [large.seconds / small.seconds, alone.seconds / large.seconds]
        row(workload, *cells)


def processes(scale: float) -> None:
    def cluster(workload: str, data: Path, scale: float) -> Run:
        return engines.rust(workload, data, scale, {"spark.master": "local-cluster[2,1,1024]"})

    def threads(workload: str, data: Path, scale: float) -> Run:
        return engines.rust(workload, data, scale, {"spark.master": "local[2]"})

    heading("Workload", "local[2], s", "local-cluster[2,1,1024], s", "Ratio")
    for workload in ("wordcount", "sort", "join"):
        a, b = run_checked(workload, scale, [threads, cluster])
        row(workload, a.seconds, b.seconds, b.seconds / a.seconds)


def shapes() -> None:
    folder = WORK / "small-files"
    folder.mkdir(exist_ok=True)
    for number in range(10_000):
        (folder / str(number)).write_text(f"{number}\n" * 10)
    heading("Workload", "Threads, s", "Processes, s")
    answers = {"deep": 1e4, "small-files": 1e4, "wide-shuffle": 2e6, "wide-sort": 2e6}
    for workload, answer in answers.items():
        masters = ("local[2]", "local-cluster[2,1,1024]")
        runs = [engines.rust(workload, WORK, 1, {"spark.master": m}, rounds=1) for m in masters]
        for run in runs:
            check(workload, run.answer, [answer])
        row(workload, *(run.seconds for run in runs))


def scheduler() -> None:
    heading("Maps x reducers", "Seconds", "Tasks a second", "MB")
    for tasks in (10_000, 100_000, 1_000_000):
        run = engines.rust("simulated", WORK, tasks / 100_000)
        check("simulated", run.answer, [tasks, tasks])
        rate = f"{round(2 * tasks / run.seconds, -3):,.0f}"
        row(f"{tasks:,} x {tasks:,}", run.seconds, rate, round(run.peak_megabytes))


def ui(scale: float) -> None:
    def with_settings(settings: dict[str, str]) -> Engine:
        return lambda workload, data, scale: engines.rust(workload, data, scale, settings, rounds=7)

    off = with_settings({"spark.ui.enabled": "false"})
    on = with_settings({"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(WORK / "logs")})
    heading("Workload", "No log or page, s", "Both, s", "Ratio")
    for workload in ("wordcount", "chain", "join", "pagerank", "tiny"):
        a, b = run_checked(workload, scale, [off, on])
        row(workload, a.seconds, b.seconds, b.seconds / a.seconds)

    log = event_log.large_log()
    heading(f"A log of {log.stat().st_size / 1e6:.0f} MB", "Seconds", "MB")
    for name, run in [
        ("vonk report", event_log.in_vonk(log)),
        ("History Server", event_log.in_spark(log)),
    ]:
        row(name, run.seconds, round(run.peak_megabytes))


def expected_totals(file: Path) -> dict[str, list[float]]:
    """The answers of the large workloads, by DuckDB."""
    rows = duckdb.read_csv(
        str(file), sep="\t", header=False, names=["key", "payload"], all_varchar=True
    )
    total = "sum(payload[:10]::bigint)"
    answers = {
        "sort": rows.aggregate(f"count(*), {total}"),
        "group": rows.aggregate(f"count(distinct key), {total}"),
        "distinct": rows.distinct().aggregate(f"count(*), {total}"),
    }
    totals = {name: list(answer.fetchall()[0]) for name, answer in answers.items()}
    return totals | {"join": totals["sort"]}


def memory(engine: Callable[..., Run], workloads: list[str], scale: float) -> None:
    heading("Workload", "256m, s", "Ample, s", "Ratio", "256m, MB", "Ample, MB")
    for name in ("large", "large-hot"):
        file = data_set(name, scale)
        expected = expected_totals(file)
        for workload in workloads:
            budgets = [{"vonk.memory": "256m"}, {}]
            tight, ample = (engine(f"large-{workload}", file, scale, b, rounds=1) for b in budgets)
            for run in (tight, ample):
                check(workload, run.answer, expected[workload])
            peaks = (round(run.peak_megabytes) for run in (tight, ample))
            label = f"{workload}, hot key" if name == "large-hot" else workload
            row(label, tight.seconds, ample.seconds, tight.seconds / ample.seconds, *peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES.split())
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(INPUTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the sizes of inputs")
    arguments = parser.parse_args()
    workloads, scale = arguments.workloads or list(INPUTS), arguments.scale

    WORK.mkdir(parents=True, exist_ok=True)
    build = ["cargo", "build", "--release", "--quiet", "--bin=vonk-bench", "--example=word_count"]
    build += ["--bin=operators"] if arguments.suite == "rust-operators" else []
    subprocess.run(
        [*build, "--package=vonk-bench", "--package=vonk-examples"], cwd=ROOT, check=True
    )
    match arguments.suite:
        case "rust":
            # Only Python has two ways of writing k-means.
            workloads = [workload for workload in workloads if workload != "kmeans-loops"]
            versus(("vonk", "Scala Spark"), [engines.rust, engines.scala], workloads, scale)
        case "python":
            versus(("vonk", "PySpark"), [engines.python, engines.pyspark], workloads, scale)
        case "rust-operators" | "python-operators":
            operators.compare(arguments.suite.partition("-")[0], " ".join(arguments.workloads))
        case "duckdb":
            pair: list[Engine] = [engines.rust, engines.script("duck.py")]
            versus(("vonk", "DuckDB"), pair, SHUFFLING[:3], scale)
        case "bare":
            bare(scale)
        case "growth":
            growth(scale)
        case "processes":
            processes(scale)
        case "ray":
            command = [sys.executable, str(ROOT / "bench" / "cluster.py"), str(scale)]
            subprocess.run([ROOT / "scripts" / "isolated", *command], check=True)
        case "scheduler":
            scheduler()
        case "shapes":
            shapes()
        case "ui":
            ui(scale)
        case "memory":
            memory(engines.rust, ["sort", "group", "join", "distinct"], scale)
        case "python-memory":
            memory(engines.python, ["sort", "group"], scale / 2)


if __name__ == "__main__":
    main()
