"""The engine's modules import one way, in the order that the architecture page gives."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "crates/vonk/src"


def names_after(prefix, code):
    for listed in re.findall(prefix + r"::(\{[^}]*\}|\w+)", re.sub("//.*", "", code)):
        yield from re.findall(r"\w+", listed)


def test_a_module_imports_only_from_those_below_it():
    page, lib = (ROOT / "docs/architecture.md").read_text(), (SOURCE / "lib.rs").read_text()
    layers = re.search(r"\w+( >\s\w+)+", page)[0].replace(">", "").split()
    assert sorted(layers) == re.findall(r"(?m)^mod (\w+);", lib)
    homes = {name: own for own in layers for name in [own, *names_after(f"pub use {own}", lib)]}
    for file in set(SOURCE.rglob("*.rs")) - {SOURCE / "lib.rs", *SOURCE.rglob("tests.rs")}:
        above = layers[: layers.index(file.relative_to(SOURCE).parts[0].removesuffix(".rs"))]
        imported = {homes.get(name) for name in names_after("crate", file.read_text())}
        assert not imported.intersection(above), file
