"""The Python programs in `examples/`."""

import gzip
import runpy
from pathlib import Path

import nbclient
import nbformat
from conftest import on_vonk

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_visits(tmp_path):
    def hit(address, time):
        return f'{address} - - [02/Jan/2027:{time}] "GET / HTTP/1.1" 200 5 "-" "Agent"\r\n'

    logs = {
        "1.log.gz": hit("::1", "10:50:00 +0100") + hit("::2", "10:00:00 +0000") + "cut sho",
        "2.LOG.GZ": hit("::1", "10:15:00 +0000") + hit("::1", "10:45:00 +0000"),
    }
    for name, text in logs.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    printed = on_vonk(EXAMPLES / "visits.py", tmp_path, tmp_path / "out")
    saved = "".join(part.read_text() for part in (tmp_path / "out").iterdir())
    assert printed == "1 malformed lines\n"
    assert sorted(saved.replace("2027-01-02T", "").splitlines()) == [
        "::1\tAgent\t10:45:00+00:00\t10:45:00+00:00\t1",
        "::1\tAgent\t10:50:00+01:00\t10:15:00+00:00\t2",
        "::2\tAgent\t10:00:00+00:00\t10:00:00+00:00\t1",
    ]


def test_inverted_index(sc, tmp_path):
    texts = {f"{number:03}": "filler" for number in range(300)}
    texts |= {"a b.txt": "Hello\r\nworld", "中文.txt": "世界 hello hello", "empty": ""}
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode("utf-8" if text.isascii() else "utf-16"))
    index = runpy.run_path(EXAMPLES / "inverted_index.py")["build"](sc, tmp_path).collectAsMap()
    assert len(index.pop("filler")) == 300
    assert index == {"hello": ["a b.txt", "中文.txt"], "world": ["a b.txt"], "世界": ["中文.txt"]}


def test_components_in_a_real_kernel():
    """The notebook checks its own answer."""
    notebook = nbformat.read(EXAMPLES / "components.ipynb", as_version=4)
    nbclient.execute(notebook, timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("<svg" in str(output.get("data")) for output in outputs)
    report = outputs[-1]["text"]
    assert 0 < report.index("In[2]:4") < report.index("In[3]:1") and "edges.join(labels)" in report
