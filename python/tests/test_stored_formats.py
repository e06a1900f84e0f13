"""A pickle file that version 1 wrote. Every later vonk must open it, so it never changes."""

import argparse
import datetime
import urllib.parse
from pathlib import Path

import numpy as np

STORED = Path(__file__).parents[2] / "tests/formats/v1/pickles"
ROWS = [
    (None, True, -7, 2**70, 0.5, "世界", b"\0\xff"),
    [{"key": [()]}, {1, 2}, datetime.date(2027, 1, 2)],
    urllib.parse.urlsplit("s3://bucket/key"),
    argparse.Namespace(name="plain object"),
    np.arange(6, dtype="int32").reshape(2, 3),
]


def test_a_pickle_file_opens(sc):
    *rows, (key, group) = sc.pickleFile(STORED).collect()
    assert repr(rows) == repr(ROWS)
    assert (key, list(group)) == ("group", [1, 2])
