"""Seeded programs and awkward rows, on which native code is compared with CPython.

`python python/tests/programs.py FIRST COUNT` runs so many programs, from that seed on.
"""

import json
import math
import random
import re
import resource
import sys
import warnings

from vonk import SparkConf, SparkContext

INTS = [0, 1, -1, 2, 3, -3, 7, 10, 255, 1000, -1234567, 2**31, 2**53, 2**53 + 1, -(2**53) - 1]
INTS += [2**62, 2**63 - 1, -(2**63), 3037000500]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 0.5, 1.5, 2.5, -2.5, 2.675, 1 / 3, 1e-5, 1e-4, 1e15, 1e16]
FLOATS += [1e22, 1e100, -1e100, 1e308, 5e-324, 2.0**53, 2.0**63, 123456.789, 99999.95, 2.0**-44]
FLOATS += [math.inf, -math.inf, math.nan]
TEXTS = ["", "a", "b", "ab", "A b", " a  b ", "a,b,,c", "aaa", "12", "-7", " 42\n", "+5", "1_0"]
TEXTS += [
    "1.5",
    "1e3",
    ".5",
    "nan",
    "-inf",
    "é",
    "Straße",
    "ΑΣ ς",
    "İi",
    "ǅx",
    "日本 語",
    "😀a",
    "٣",
]
TEXTS += ["a\x1cb", "\xa0x\u2003", "x\r\ny\n", "it's", '"q"\'', "\\\t\0", "%s", "{}", "a" * 30]
BYTES = [b"", b"a", b"a b", b" x\x0b", b"\xff\x00", b"1,2", "é".encode(), b"'\""]
STRANGERS = [None, True, False, 2**70, "\ud800", 1j, (), [], {}, 1, 1.0, "1"]
SPECS = ["", "5", "<6", "^7", ">4", "*^9", "+", " ", "05", "+08.2f", ".0f", ".3f", ",", ",.2f", "_"]
SPECS += [".2e", ".0e", "g", ".3g", ".3", ".1", ".17g", "G", ".1%", "d", "x", "X", "o", "b", "s"]
SPECS += ["=+7", "0<5", "<05", "#x", "010,", "n", "z.1f", ".2s", "é>5", "E", "12,.4g", "00"]
PERCENTS = ["s", "r", "d", "i", "5d", "-5d", "05d", "+d", " d", "x", "f", ".2f", "8.3f", "-08.1f"]
PERCENTS += ["e", ".0e", "g", ".3G", "5s", "-5s", "05s", ".2s", ".3d", "c", "o", "+05s"]

# A capital letter after `$` stands for an expression: of an Int, Float, Number, Str, Y for bytes,
# Bool, List of numbers, Words, Tuple, Dict, sEt, iteRable, Key, or Anything. `$k` is a small int.
FORMS = {
    "I": """i; j; n; $c; CI; len($S); len($L); len($D); len($E); len($Y); len($T); -$I; ~$I; +$B
        ($I + $I); ($I - $I); ($I * $I); ($I // $I); ($I % $I); ($I % 7); ($I // 3); ($I // -2)
        ($I & $I); ($I | $I); ($I ^ $I); (j << $k * 15); ($I >> $k * 20); i ** $k; abs($I)
        int($S); int($F); int($B); int($S, 16); round($F); round($I, $k); math.floor($N)
        math.ceil($N); math.trunc($F); $S.find($S); $S.rfind($S); $S.find($S, $k); $S.index($S)
        $S.count($S); $L.index($N); $L.count($N); $T.count($A); ord($S[:1]); $Y[$k]; $Y.find($Y)
        ($B + $B); math.gcd($I, $I); math.isqrt($I); pow($I, $k, $I); ($I).bit_length()
        len(range($k, $k, $k)); sum(1 for e in $R if $B); math.factorial($k); ($I if $B else $I)
        helper($I, by=$I)""",
    "F": """x; y; $f; CF; math.pi; float($S); float($I); ($F + $N); ($N - $F); ($F * $N)
        ($N / $N); ($I / $I); ($F // $N); ($N % $F); ($F ** $k); (x ** y); -$F; abs($F)
        round($F, $k); round($F, 2); math.sqrt($N); math.exp($N); math.log($N); math.log($N, $N)
        math.log2($N); math.log10($N); math.log1p($N); math.sin($N); math.cos($N); math.tan($N)
        math.atan($N); math.asin($N); math.acos($N); math.sinh($N); math.cosh($N); math.tanh($N)
        math.expm1($N); math.atan2($N, $N); math.pow($N, $N); math.fmod($N, $N); math.fabs($N)
        math.radians($N); math.degrees($N); math.copysign($N, y); math.hypot($N, $N)
        math.hypot($N, $N, $N); math.dist($L, $L); math.dist(($N, $N), [$N, $N])""",
    "N": """$I; $I; $F; $F; v; $L[$k]; $L[0]; sum($L); sum($R); sum($L, $N); min($N, $N)
        max($N, $N); min($L); max($R); max($N, $N, $N); min($R, default=$N)
        max($L, key=lambda e: $N); min($L, key=abs); $D[$S]; $D.get($S, $N); CD.get($K, 0)
        ($N if $B else $N); ($N or $N); ($N and $N); next(iter($R))
        next((e for e in $R if $B), $N); divmod($N, $N)[$k]; functools.reduce(operator.add, $R)
        functools.reduce(lambda e, f: e - f, $R, $N); (lambda e, f=2: e * f)($N)
        helper(*($I, $I)); settings.scale; settings.scaled($N); $B""",
    "S": """s; t; w; $s; CS; str($A); repr($A); ($S + $S); (s * $k); $S[$k]; $S[$k:]; $S[:$k]
        $S[$k:$k]; $S[::$k]; $S[$k:$k:$k]; $S.lower(); $S.upper(); $S.title(); $S.capitalize()
        $S.casefold(); $S.strip(); $S.lstrip(); $S.rstrip(); $S.strip($S); $S.rstrip($S)
        $S.replace($S, $s); $S.replace($S, $s, $k); $S.removeprefix($S); $S.removesuffix($S)
        $s.join($W); ''.join(c for c in $S if $B); $S.zfill($k + 3); $S.ljust($k + 3); $W[$k]
        $S.rjust($k + 3, $s); chr($I); $Y.decode(); $Y.decode('ascii'); f'{v}-{s!r}{u}'
        f'{x:$p}'; f'{i:$p}|{t!s:$p}'; format($N, '$p'); format($N, '$p'); format($A, '$p')
        str.lower($A); '{} {:$p}'.format($A, $A); '{1}{0!r:$p}{{'.format($A, $A)
        '{k}'.format(k=$A); ('%$q' % $A); ('%$q%%%$q' % ($N, $A)); ('%$q' % $N); ($s % $A)
        $s.format($A); max($S); min($W, key=len)""",
    "Y": """b; $y; $S.encode(); $S.encode('utf-8'); ($Y + $Y); (b * $k); $Y[$k:$k]; $Y[::$k]
        $Y.strip(); $Y.upper(); $Y.lower(); $Y.split()[0]; $Y.split($Y)[$k]""",
    "B": """True; False; ($N < $N); ($N <= $N); ($N == $N); ($N > $N); ($I >= $F); ($A == $A)
        ($A != $A); ($S < $S); ($T < $T); ($L >= $L); ($A < $A); ($Y <= $Y); ($N < $N <= $N)
        ($D == $D); ($E == $E); (not $A); bool($A); ($B and $B); ($B or $B); ($B & $B)
        ($B ^ $B); ($S in $S); ($N in $L); ($A not in $T); ($K in $D); ($K in $E); ($K in CE)
        ($K in {1, 'a'}); ($S in $D.keys()); ($I in range($k, 9, $k)); ($I in $Y); ($Y in $Y)
        ($A is None); ($A is not None); ($A is True); isinstance($A, int)
        isinstance($A, (str, float, list)); (type($A) is int); (type($A) == str)
        $S.startswith($S); $S.endswith(($S, $S)); $S.isalpha(); $S.isdigit(); $S.isalnum()
        $S.isspace(); $S.islower(); $S.isupper(); $S.isdecimal(); $S.isnumeric(); $S.isascii()
        any($R); all($B for e in $R); math.isnan($N); math.isinf($N); math.isfinite($N)
        ($F).is_integer(); $Y.startswith($Y); $Y.endswith($Y)""",
    "L": """xs; ys; zs; CL; []; [$N]; [$N, $N, $N]; [1, 2, 3]; list($R); sorted($R); ($L + $L)
        sorted($R, reverse=$B); sorted($R, key=lambda e: $A); ($k * ys); $L[$k:]; $L[:$k]
        $L[::$k]; $L[$k:$k:$k]; $L.copy(); [$N for e in $R]; [e for e in $R if $B]; [*$R, $N]
        sorted($E); [e * f for e in $R for f in ys]; [e + f for e, f in zip($R, $R)]
        sum([$L, $L], []); [f * e for f, e in enumerate($R, $k)]; copy.deepcopy($L)""",
    "W": """ws; [$S, $S]; $S.split(); $S.split($S); $S.split(',', $k); $S.split(None, $k)
        list($S); $S.split(maxsplit=1); $S.rsplit($S, $k); $S.rsplit(None, $k); $S.splitlines()
        sorted($W); $S.partition($S); $S.rpartition($S); list($D); list(map(str, $R))
        sorted($W, key=len); list(map(str.strip, $W)); list(filter(None, $W))
        [c * 2 for c in reversed($S)]""",
    "T": """(); ($A,); ($A, $A); ($N, $S); ($K, $K); tuple($R); tuple(e for e in $R); ($T + $T)
        (($N, $S) * $k); $T[$k:]; $T[::-1]; divmod($N, $N); (*$R, $A); tuple($D.items())
        tuple(zip($R, $S, $R)); operator.itemgetter(1, 0)($T)
        tuple(sorted($D.items(), key=SECOND))""",
    "D": """d; CD; {}; {$S: $N}; {'a': $N, 'b': $N}; {$K: $N, $K: $A}; {c: $N for c in $W}
        dict($D); dict(a=$N); dict(zip($W, $R)); $D.copy(); {**$D, 'z': $N}; ($D | $D)
        {e: 1 for e in $R}""",
    "E": """st; set(); {$K, $K}; {1, 2, 3}; set($R); set($W); {e for e in $R}; ($E | $E)
        ($E & $E); ($E - $E); $E.union($R); $E.intersection($R); $E.difference($R); $E.copy()
        set($D)""",
    "R": """$L; $L; range($k); range($k, $k); range($k, $k, $k); reversed($L)
        reversed(range($k, 5)); ($N, $N); $D.values(); ($N for e in $R); map(abs, $R)
        map(operator.mul, $R, $R); iter($L); filter(lambda e: $B, $R); evens($R); $Y; $E""",
    "K": "$I; $S; $F; $B; None; ($I, $S); $A",
    "A": "u; u; None; $I; $F; $N; $S; $S; $B; $Y; $L; $W; $T; $D; $E; $T[$k]; ($A if $B else $A)",
}
STATEMENTS = """n = $I % 99991; n += $I; v = $N; v += $N; v -= $I; u = $A; w = $S[:9]; w += $s
    zs = $L[:6]; zs.append($N); xs.append($N); zs.extend(ys); zs += ys; xs[$k] = $N; xs[0] += $N
    xs.pop(); xs.sort(); zs.sort(key=lambda e: $N, reverse=$B); xs.reverse(); xs.insert($k, $N)
    xs.remove($N); del xs[$k]; v = xs.pop($k); xs.clear(); CL.append(1) if i == 7 else 0
    d[$K] = $N; d[w] = d.get(w, 0) + 1; d.setdefault($S, []); d.pop($S, 0); del d[$S]
    d.update($D); st.add($K); st.discard($K); st |= $E; st.update($R); v, u = u, v; n, v = $T
    v, *zs = $R; *zs, v, u = $R; (v, u), w = $T, $S; assert $B"""
BLOCKS = [
    "if $B:\n$>\nelse:\n$>",
    "if $A:\n$>\n return $A",
    "for e in $L[:4]:\n$>\n if $B: break\n$>\nelse:\n$>",
    "for n, e in enumerate(ys):\n if $B: continue\n$>",
    "for w, e in d.items():\n$>\n if len(d) > 9: break",
    "for e in xs:\n$>\n if (m := m + 1) > 4: break",
    "for e, f in zip(xs, map(abs, zs)):\n$>\n if (m := m + 1) > 4: break",
    "while (m := m + 1) < 4 and $B:\n$>",
    "try:\n$>\nexcept (ValueError, LookupError):\n$>",
    "def g(e, *more, **named):\n nonlocal v\n v = $N\n return more, named\nu = g($N, $A, k=$A)",
]
SHARED = """
import copy, functools, math, operator
CI, CF, CS, CL, CD, CE = 3, 0.25, "a b", [2, 0.5], {"a": 1, 1: 2.0, (1, "a"): 3}, {"a", 1, 2.5}
SECOND = operator.itemgetter(1)
def helper(a, by=2):
    return a - by if a > by else a + by
def evens(items):
    for index, item in enumerate(items):
        if index % 2 == 0:
            yield item
class Settings:
    def scaled(self, number):
        return number * self.scale
settings = Settings()
settings.scale = 1.5
"""
COMPILED = compile(SHARED, "<shared>", "exec")
LOCALS = {"n": "1", "m": "0", "v": "0", "e": "1", "w": "'w'", "zs": "[]", "st": "set()"}
FIELDS = ["i", "j", "x", "y", "s", "t", "b", "u", "xs", "ys", "ws", "d"]


def _split(forms):
    return [form.strip() for form in re.split(r"[;\n]", forms)]


CHOICES = {kind: _split(forms) for kind, forms in FORMS.items()}
LEAVES = {
    kind: [form for form in forms if not re.search(r"\$[A-Z]", form)]
    for kind, forms in CHOICES.items()
}
LEAVES |= {"N": ["i", "x", "v", "e"], "R": ["xs", "ys"], "K": ["i", "s"], "T": ["(i, s)", "(x,)"]}
LEAVES["B"] = ["(i < j)", "(x > 0)", "True"]


def _expand(rng, form, depth):
    def fill(found):
        match found[1]:
            case "k":
                return rng.choice(["0", "1", "2", "3", "(-1)", "(-2)", "(i % 7 - 3)", "(j % 4)"])
            case "c":
                return f"({rng.choice(INTS)})"
            case "f":
                return f"({rng.choice(FLOATS[:-3])!r})"
            case "s" | "y" as kind:
                return repr(rng.choice(TEXTS if kind == "s" else BYTES))
            case "p" | "q" as kind:
                return rng.choice(SPECS if kind == "p" else PERCENTS)
            case kind:
                kind = "A" if rng.random() < 0.01 else kind
                forms = CHOICES if rng.random() < depth / 1.5 else LEAVES
                form = _expand(rng, rng.choice(forms[kind]), depth - 1)
                return f"({form})" if form[0] in "-+~0123456789" or "**" in form else form

    return re.sub(r"\$(\w)", fill, form)


def _statement(rng, depth):
    if depth and rng.random() < 0.4:
        lines = _expand(rng, rng.choice(BLOCKS), 1).split("\n")
        nested = lambda: " " + _statement(rng, depth - 1).replace("\n", "\n ")  # noqa: E731
        return "\n".join(nested() if line == "$>" else line for line in lines)
    return _expand(rng, rng.choice(_split(STATEMENTS)), 1)


def source(seed):
    """Most are one expression. The others have statements, and give all that those could change."""
    rng = random.Random(seed)
    if rng.random() < 0.85:
        body = "return " + _expand(
            rng, "$" + rng.choice("IIFFNNSSSYBBLLWTDEA"), rng.choice([2, 2, 3])
        )
    else:
        statements = [_statement(rng, rng.choice([1, 1, 2])) for _ in range(rng.randint(1, 3))]
        body = "\n".join(statements)
        changed = sorted(set(re.findall(r"\b(?:n|v|u|w|zs|xs|d|st|CL)\b", body)) - {"CL"})
        body += f"\nreturn {', '.join(changed)}"
    used = set(re.findall(r"\w+", body))
    lines = [f"{name} = row[{index}]" for index, name in enumerate(FIELDS) if name in used]
    lines += [f"{name} = {value}" for name, value in LOCALS.items() if name in used]
    body = "\n".join([*lines, body]).replace("\n", "\n  ")
    handler = " except Exception as error:\n  return type(error).__name__, str(error), row"
    return f"def program(row):\n try:\n  {body}\n{handler}\n"


def program(seed):
    names = {"__name__": "generated"}
    exec(COMPILED, names)
    with warnings.catch_warnings(action="ignore"):
        exec(compile(source(seed), f"<program {seed}>", "exec"), names)
    return names["program"]


def rows(seed, count):
    rng = random.Random(seed)

    def real():
        ordinary = rng.choice([rng.uniform(-9, 9), round(rng.uniform(0, 99), 3)])
        return rng.choice([rng.choice(FLOATS), ordinary, ordinary * 10.0 ** rng.randint(-20, 20)])

    def whole():
        return rng.choice([rng.choice(INTS), rng.randint(-9, 99)])

    def some(*makers):
        return [rng.choice(makers)() for _ in range(rng.choice([0, 1, 2, 3, 3, 5]))]

    def text():
        return rng.choice(TEXTS)

    def row():
        anything = rng.choice([whole, real, text, lambda: rng.choice(STRANGERS)])()
        scalars = [whole(), whole(), real(), real(), text(), text(), rng.choice(BYTES), anything]
        numbers = [some(*rng.choice([[whole], [real], [whole, real]])) for _ in range(2)]
        table = dict(zip(some(text, lambda: "a"), some(whole, real)))
        fields = [*scalars, *numbers, some(text), table]
        if rng.random() < 0.1:
            fields[rng.choice([2, 3, 4, 5, 6])] = rng.choice(STRANGERS[:6])
        return tuple(fields)

    return [row() for _ in range(count)]


class Lazily:
    """Is pickled as a seed, and arrives as that program. The class it uses is then a plain one."""

    def __init__(self, seed):
        self.seed = seed

    def __reduce__(self):
        return program, (self.seed,)

    def __call__(self, row):
        raise NotImplementedError


def through(sc, seeds, wrap=lambda rdd, function: rdd.map(function)):
    """Each program's results on a dozen rows."""
    data = sc.parallelize(rows(seeds[0], 12), 1)
    return sc.union([wrap(data, Lazily(seed)) for seed in seeds])


def main(first, count):
    # Workers find the programs under the name of this module, not under `__main__`.
    import programs

    # A rare program repeats a sequence billions of times. CPython must fail at that, not try it.
    resource.setrlimit(resource.RLIMIT_AS, (5 << 29, 5 << 29))

    conf = SparkConf().set("vonk.python.native", "verify").set("spark.task.maxFailures", 1)
    with SparkContext(conf=conf.set("spark.ui.enabled", False)) as sc:
        differences = 0
        for start in range(first, first + count, 100):
            seeds = range(start, min(start + 100, first + count))
            try:
                programs.through(sc, seeds).count()
            except Exception as error:
                print(f"# From {start}: {str(error)[-300:]}")
                differences += max(1, sum(_differs(sc, programs, seeds, seed) for seed in seeds))
        print(json.dumps({"programs": count, "differences": differences}))
    return differences > 0


def _differs(sc, programs, seeds, seed):
    try:
        sc.parallelize(rows(seeds[0], 12), 1).map(programs.Lazily(seed)).count()
    except Exception as error:
        print(f"# {seed}\n{source(seed)}{str(error)[-1200:]}\n", flush=True)
        return True
    return False


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
