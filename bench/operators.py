"""Times every operator beside Spark's, on a small and a large input, and compares their answers."""

import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import engines
from engines import MASTER, OUTPUT, RELEASE, ROOT, WORK
from tables import heading, row

SMALL = 1000
LARGE = {"rust": 1_000_000, "python": 500_000}

# For each case, its seconds and its answer.
Results = dict[str, tuple[float, int]]


def data_set(rows: int) -> Path:
    """Lines of 50 bytes: in one file, in one gzip file, and a thousand to a file."""
    folder = WORK / f"operators-{rows}"
    if not (folder / "lines.txt").exists():
        rng = random.Random(1)
        words = [rng.randbytes(4).hex()[: rng.randint(2, 8)] for _ in range(10_000)]
        lines = [" ".join(rng.choices(words, k=17))[:48].encode() + b".\n" for _ in range(rows)]
        (folder / "many").mkdir(parents=True, exist_ok=True)
        for start in range(0, rows, 1000):
            (folder / "many" / str(start)).write_bytes(b"".join(lines[start : start + 1000]))
        (folder / "lines.txt.gz").write_bytes(gzip.compress(b"".join(lines)))
        (folder / "lines.txt").write_bytes(b"".join(lines))
    return folder


def results_of(command: list[object], rows: int, only: str) -> Results:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    words = [*map(str, [*command, data_set(rows), OUTPUT, rows]), only]
    environment = os.environ | engines.spark_variables()
    ended = subprocess.run(words, env=environment, capture_output=True, text=True)
    if ended.returncode != 0:
        sys.exit(f"{command} failed:\n{ended.stderr[-3000:]}")
    printed = map(json.loads, ended.stdout.splitlines())
    return {name: (seconds, answer) for name, seconds, answer in printed}


def commands(language: str) -> list[list[object]]:
    """vonk's, and then Spark's."""
    if language == "rust":
        scala: list[object] = ["--class", "Operators", engines.scala_jar()]
        return [[RELEASE / "operators"], engines.spark_command() + scala]
    script = ROOT / "bench" / "operator_cases.py"
    return [
        [engines.VONK, "submit", "--master", MASTER, script],
        [*engines.spark_command(), script],
    ]


def compare(language: str, only: str) -> None:
    pairs = []
    for rows in (SMALL, LARGE[language]):
        ours, theirs = (results_of(command, rows, only) for command in commands(language))
        if wrong := [name for name in ours | theirs if ours[name][1] != theirs[name][1]]:
            sys.exit(f"the engines' answers differ on {rows} rows: {wrong}")
        pairs.append({name: (ours[name][0], theirs[name][0]) for name in ours})
    small, large = ({name: b / a for name, (a, b) in pair.items()} for pair in pairs)

    heading("Case", "vonk, ms", "Spark, ms", "Ratio", f"Ratio on {SMALL:,} rows")
    for name in sorted(large, key=lambda name: large[name]):
        times = (f"{1000 * seconds:.1f}" for seconds in pairs[1][name])
        row(name, *times, f"{large[name]:.1f}", f"{small[name]:.0f}")
    means = [statistics.geometric_mean(ratios.values()) for ratios in (large, small)]
    row(f"Geometric mean of {len(large)}", "", "", f"{means[0]:.1f}", f"{means[1]:.0f}")
