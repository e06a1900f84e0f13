"""Native code gives CPython's answers: in generated programs, at each guard, on all of Unicode."""

import math
import re
import sys
from pathlib import Path

import programs
import pytest
from conftest import report

from vonk._compile.verify import are_same

COMPILER = Path(__file__).parents[2] / "crates/vonk-compile/src"


@pytest.fixture
def eager(start):
    """A context that compiles from the first row, and compares each native call with CPython's."""
    return start(**{"vonk.python.native": "verify", "spark.task.maxFailures": 1})


def maps(sc):
    return [scope for scope in report(sc)["scopes"] if scope["name"] == "map"]


def interpreted(rdd, function):
    return rdd.mapPartitions(lambda rows: map(function, rows))


def test_generated_programs_give_what_cpython_gives(eager):
    for seeds in (range(first, first + 100) for first in range(0, 1200, 100)):
        native = programs.through(eager, seeds).glom().collect()
        expected = programs.through(eager, seeds, interpreted).glom().collect()
        for seed, ours, theirs in zip(seeds, native, expected, strict=True):
            # A NaN's place in a set depends on its address, so even CPython's runs differ there.
            differing = [pair for pair in zip(ours, theirs, strict=True) if not are_same(*pair)]
            if re.search(r"\bset\b|\bst\b|{", programs.source(seed)):
                differing = [pair for pair in differing if "nan" not in repr(pair)]
            assert differing == [], programs.source(seed)
    shares = [scope["native_share"] for scope in maps(eager)]
    assert len(shares) == 1200 and sum(shares) / len(shares) > 0.65


def test_the_comparison_tells_apart_what_equality_does_not():
    shared = [1]
    pairs = [(1, 1.0), (1, True), (0.0, -0.0), ((1,), [1]), ({1: 0, 2: 0}, {2: 0, 1: 0})]
    assert not any(are_same(*pair) for pair in [*pairs, ((shared, shared), ([1], [1]))])
    assert are_same((shared, shared, math.nan), ((again := [1]), again, -math.nan))


LARGEST = 2**63 - 1
TOO_LARGE = "an integer needs more than 64 bits"
CHANGED = "iterates over a dict whose keys have changed"
UNFIT = "gives something that it has captured"
# An expression of x, a row for which it runs natively, one for which it must not, and the reason.
GUARDS = [
    *[(text, 1, LARGEST, TOO_LARGE) for text in ("x + 1", "-2 - x", "x * 2")],
    *[(text, 1, -LARGEST - 1, TOO_LARGE) for text in ("-x", "abs(x)", "x // -1")],
    ("[n for n in range(x - 1, x, 2)]", 5, LARGEST, TOO_LARGE),
    *[(text, 1, 0, "divides by zero") for text in ("1 // x", "1 % x", "1 / x", "1.5 / x")],
    *[(text, 1, 2**53 + 1, "an integer is too large for a float") for text in ("x / 3", "x > 0.5")],
    *[("[1, 2][x]", -2, bad, "an index is out of range") for bad in (2, -3)],
    ("[a + b for a, b in x]", [(1, 2)], [(1, 2, 3)], "unpacks the wrong number of values"),
    ("list(range(0, 2, x))", 1, 0, "a range has a step of zero"),
    ("[x.setdefault(0, 0) for _ in x]", {0: 1}, {1: 1}, CHANGED),
    ("[x.pop(0, 0) and x.update({5: 5}) for _ in x]", {1: 1}, {0: 1}, CHANGED),
    *[(text, [1], [], "a builtin needs CPython") for text in ("min(x)", "next(iter(x))")],
    ("sum([(n, n)[0] for n in range(x)])", 1, 3_000_000, "list.append needs"),
    ("len([1 for n in range(x) if not [(n, n)]])", 1, 1_000_000, "making so many|list needs"),
    ("len('ab' * x)", 1, 40_000_000, "str.__mul__ needs"),
    ("sum(x[n] == 'a' for n in range(len(x)))", "ab", "é" * 20_000, "str.__getitem__ needs"),
    ("SHARED if x else []", 0, 1, UNFIT),
    ("LONG if x else LONG[:300]", 0, 1, UNFIT),
    ("[x] * 100", "a", "a" * 2**20, UNFIT),
    ("x * 1.0", 1.0, math.nan, UNFIT),
    ("len(LONG + x) if x else len(LONG)", "", 1, "str.__add__ needs"),
    ("x and len(FOREIGN)", 0, 1, "str.__len__ needs"),
    ("[[]] * x", 1, 2, UNFIT),
    ("{1} | {2} if x else {1}", 0, 1, UNFIT),
    ("x and SHARED.append(1) or len(SHARED) > 0", 0, 1, "list.append needs"),
    ("x + x", 1, 2**70, "an object that is not plain data"),
    *[("x in [x]", 1.0, math.nan, "contains needs"), ("{x: 1}", 1.0, math.nan, "dict needs")],
    *[("sorted(x)", [1, 2.0], bad, "sorted needs") for bad in ([1, "a"], [1.0, math.nan, 0.5])],
    *[("int(x)", "1", bad, "int needs") for bad in ("1_0", "٣", "", "9" * 20, 1e30, math.nan)],
    *[("float(x)", "1", bad, "float needs") for bad in ("1_0", "٣", "")],
    *[("x ** 0.5", 4.0, bad, "float_pow needs") for bad in (-4.0, math.inf)],
    *[(text, 1, 64, "needs") for text in ("2 ** x", "1 << x", "math.factorial(x)")],
    *[
        (text, 1, -1, "needs")
        for text in ("1 >> x", "math.sqrt(x)", "math.log(x)", "round(1.5, x)")
    ],
    *[(text, 1.0, 0.0, "needs") for text in ("1 % x", "1 // x", "math.fmod(1, x)")],
    ("math.dist((x, x), (0, 0))", 1.0, 1e200, "math.dist needs"),
    ("sum(x)", [1], [LARGEST, 1], "sum needs"),
    ("x.lower()", "É", "ΑΣ", "str.lower needs"),
    ("format(1.5, x)", ".1f", "#.0f", "format needs"),
    ("x % 1", "%d", "%d %d", "str.__mod__ needs"),
    ("x.decode()", b"a", b"\xff", "bytes.decode needs"),
    ("chr(x)", 65, 0xD800, "chr needs"),
    ("x['a']", {"a": 1}, {}, "dict.__getitem__ needs"),
    ("x.pop()", [1], [], "list.pop needs"),
    ("'a'.split(x)", ",", "", "split needs"),
]


def attempt(expression):
    """A function that gives the expression's value, or its error."""
    names = {"math": math, "SHARED": [0], "LONG": "a" * 999, "FOREIGN": "é" * 999}
    handler = "except Exception as error:\n  return repr(error)"
    exec(f"def attempt(x):\n try:\n  return {expression}\n {handler}", names)
    return names["attempt"]


def test_each_guard_sends_its_row_to_cpython(eager):
    for expression, good, bad, _ in GUARDS:
        rows = eager.parallelize([good, bad, good], 1)
        function = attempt(expression)
        ours, theirs = rows.map(function).collect(), interpreted(rows, function).collect()
        assert all(map(are_same, ours, theirs)), expression
    for scope, (expression, *_, reason) in zip(maps(eager), GUARDS, strict=True):
        assert scope["native_share"] == pytest.approx(2 / 3), expression
        assert re.search(reason, scope["interpreted_because"]), expression


def test_the_guards_above_are_all_that_the_translator_has():
    code = "".join(file.read_text() for file in (COMPILER / "translate").glob("*.rs"))
    named = dict(re.findall(r'const (\w+): &str = (".*?");', code))
    calls = re.findall(r"(?:\.guard(?:_that|_exit)?|Exit::Guard)\(([^;]*);", code)
    found = {own for call in calls for own in re.findall(r'"[^"{]+"|\b[A-Z_]{5,}\b', call)}
    reasons = {named.get(own, own).strip('"') for own in found}
    forced = {reason for *_, reason in GUARDS}
    assert len(reasons) >= 8
    assert [own for own in reasons if not any(map(own.startswith, forced))] == []


def test_each_helper_leaves_an_argument_of_another_type_to_cpython(eager):
    code = "".join(file.read_text() for file in (COMPILER / "library").glob("*.rs"))
    owners = {"str": "'a'", "bytes": "b'a'", "list": "[1]", "tuple": "(1,)", "dict": "{1: 1}"}
    owners |= {"set": "{1}", "math": None}
    calls = set()
    for owner, name, parameters in re.findall(r'"(\w+)\.([a-z]\w*)" \|\w+(.*?)\|', code):
        kinds = re.findall(r": ([^,]+)", parameters)[owners.get(owner) is not None :]
        if owner in owners and any("Datum" not in kind for kind in kinds):
            calls.add(f"{owners[owner] or owner}.{name}({', '.join('x' * len(kinds))})")
    rows = eager.parallelize([1j], 1)
    for call in sorted(calls):
        assert rows.map(attempt(call)).collect() == [attempt(call)(1j)], call
    assert len(calls) > 50
    assert {scope["native_share"] for scope in maps(eager)} == {0}


def test_string_methods_agree_on_every_code_point(start):
    def facts(code):
        own = chr(code)
        both = f"a{own}{own} {own}A"
        tests = own.isalpha(), own.isalnum(), own.isdigit(), own.isdecimal(), own.isnumeric()
        cases = own.islower(), own.isupper(), (own + "a").islower(), (own + "A").isupper()
        forms = both.lower(), both.upper(), both.title(), both.capitalize(), both.casefold()
        spaces = own.isspace(), own.strip(), len(both.split()), len(both.splitlines())
        return tests, cases, forms, spaces, repr(own), own.encode(), ord(both[2]), len(both)

    def differences(rows):
        yield sum(native != facts(code) for code, native in rows)

    sc = start(**{"vonk.python.native": "require"})
    codes = sc.range(sys.maxunicode + 1).filter(lambda code: not 0xD800 <= code < 0xE000)
    assert codes.map(lambda code: (code, facts(code))).mapPartitions(differences).sum() == 0
    [scope] = maps(sc)
    # Only the capital sigma needs CPython.
    assert round(scope["rows_out"] * (1 - scope["native_share"])) == 1
