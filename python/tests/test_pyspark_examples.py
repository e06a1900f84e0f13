"""The RDD examples that the installed PySpark ships, unchanged."""

import math
import re

import pytest
from conftest import on_vonk


@pytest.fixture
def example(pyspark_home):
    return lambda name, *arguments: on_vonk(
        pyspark_home / f"examples/src/main/python/{name}.py", *arguments
    )


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d*(?:e[-+]?\d+)?", text)]


def test_wordcount(example, write):
    assert sorted(example("wordcount", write("text", "a b\nb 世界")).splitlines()) == [
        "a: 1",
        "b: 2",
        "世界: 1",
    ]


def test_sort(example, write):
    assert example("sort", write("text", "10 9\n-1 9")).split() == ["-1", "9", "9", "10"]


def test_pi(example):
    assert numbers(example("pi", "4")) == [pytest.approx(3.14, abs=0.03)]


def test_pagerank(example, write):
    printed = example("pagerank", write("links", "1 2\n1 3\n2 1\n3 1\n3 1"), "40")
    assert sorted(numbers(printed)) == pytest.approx([0.7703, 0.7703, 1.4595], abs=0.01)


def test_transitive_closure(example):
    assert int(re.search(r"TC has (\d+) edges", example("transitive_closure"))[1]) > 200


def test_kmeans(example, write):
    printed = example("kmeans", write("points", "0 0\n0 2\n50 50\n52 50"), "2", "0.001")
    assert sorted(numbers(printed)) == [0, 1, 50, 51]


def test_als(example):
    errors = [
        float(error) for error in re.findall(r"RMSE: (\S+)", example("als", "10", "20", "3", "4"))
    ]
    assert len(errors) == 4 and errors[-1] <= errors[0]


def test_logistic_regression(example, write):
    # The label is the sign of the first of ten features.
    points = "".join(f"{sign} {sign} {' '.join('0' * 9)}\n" for sign in (1, -1) * 10)
    printed = example("logistic_regression", write("points", points), "10")
    # It starts from random weights, so the same ten steps are taken from those here.
    first, last = (numbers(part) for part in printed.split("Final w"))
    for _ in range(10):
        first[0] += 20 / (1 + math.exp(first[0]))
    assert last == pytest.approx(first, abs=1e-3)


def test_status_api_demo(example):
    printed = example("status_api_demo")
    assert "RUNNING" in printed and "Job results are: [(0, 1)" in printed
