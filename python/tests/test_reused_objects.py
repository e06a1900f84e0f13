"""A generator may give one object again and again, changed each time."""

import array
import dataclasses
from operator import add

import numpy as np
import pytest

ROWS = 3000


@dataclasses.dataclass
class Box:
    items: object


def first_number(value):
    while not isinstance(value, int | np.integer):
        value = value.items if isinstance(value, Box) else value[0]
    return int(value)


@pytest.mark.parametrize(
    ("make", "wrap"),
    [
        (list, lambda buffer: buffer),
        (list, lambda buffer: (buffer, 1)),
        (list, lambda buffer: [{0: (buffer,)}]),
        (list, lambda buffer: (*[(buffer,)] * 100,)),
        (list, Box),
        (np.array, lambda buffer: buffer[:2]),
        (np.array, lambda buffer: (buffer[:2], 1)),
        (lambda items: array.array("q", items), memoryview),
    ],
)
def test_each_value_is_combined_before_the_next_is_made(sc, make, wrap):
    def reusing(numbers):
        buffer = make([0, 0, 0])
        for buffer[0] in numbers:
            yield int(buffer[0]) % 3, wrap(buffer)

    rows = sc.range(ROWS, numSlices=2).mapPartitions(reusing)
    sums = rows.aggregateByKey(0, lambda total, value: total + first_number(value), add)
    assert sums.collectAsMap() == {key: sum(range(key, ROWS, 3)) for key in range(3)}


def test_a_key_is_read_before_it_changes(sc):
    @dataclasses.dataclass(unsafe_hash=True)
    class Key:
        number: int

    def reusing_key(numbers):
        key = Key(0)
        for number in numbers:
            key.number = number % 3
            yield key, number

    def reusing_list(numbers):
        row = [0]
        for number in numbers:
            row[0] = -number
            yield row

    numbers = sc.range(ROWS, numSlices=2)
    groups = numbers.mapPartitions(reusing_key).groupByKey().mapValues(sum).collectAsMap()
    assert groups == {Key(key): sum(range(key, ROWS, 3)) for key in range(3)}
    ordered = numbers.mapPartitions(reusing_list).sortBy(lambda row: row)
    assert ordered.collect() == [[number] for number in range(1 - ROWS, 1)]
