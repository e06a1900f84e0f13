"""The crates' modules import one way, in the order that the architecture page gives."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON_CRATE = ROOT / "crates/vonk-python/src"


def code_of(file):
    return re.sub("//.*", "", file.read_text())


def names_after(prefix, code):
    for listed in re.findall(rf"\b{prefix}::(\{{[^}}]*\}}|\w+)", code):
        yield from re.findall(r"\w+", listed)


def layers_under(heading):
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split(f"| {heading} |")[1].split("\n\n")[0]
    return re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| ([^|]+)", table)))


@pytest.mark.parametrize(
    "crate, heading", [("vonk", "Engine module"), ("vonk-python", "Python module")]
)
def test_a_module_imports_only_from_those_below_it(crate, heading):
    source = ROOT / "crates" / crate / "src"
    layers = layers_under(heading)
    lib = code_of(source / "lib.rs")
    assert sorted(layers) == re.findall(r"(?m)^(?:pub )?mod (\w+);", lib)
    homes = {name: own for own in layers for name in [own, *names_after(f"pub use {own}", lib)]}
    for file in set(source.rglob("*.rs")) - {source / "lib.rs", *source.rglob("tests.rs")}:
        above = layers[: layers.index(file.relative_to(source).parts[0].removesuffix(".rs"))]
        imported = {homes.get(name) for name in names_after("crate", code_of(file))}
        assert not imported.intersection(above), file


@pytest.mark.parametrize("room", ["bindings", "native", "interpreter", "value"])
def test_the_python_crate_has_no_import_circle(room):
    files = {file.stem: code_of(file) for file in (PYTHON_CRATE / room).glob("*.rs")}
    imports = {
        name: files.keys() & set(names_after(f"(?:super|crate::{room})", code))
        for name, code in files.items()
    }
    assert set(graphlib.TopologicalSorter(imports).static_order()) == files.keys() != set()


def test_frozen_values_need_no_interpreter():
    files = list((PYTHON_CRATE / "value").glob("*.rs"))
    assert files and [file for file in files if "pyo3" in code_of(file)] == []


def test_no_crate_hides_a_public_item():
    files = list(ROOT.glob("crates/*/src/**/*.rs"))
    assert files and [file for file in files if "doc(hidden)" in code_of(file)] == []
