"""The builtins that call or iterate, written in Python. They are compiled into their callers.

None of this runs on CPython. `primitive` has what only the translator and its helpers can do, and
`primitive.bail()` leaves the row to the real builtin.
"""

from vonk._compile.prelude import functions, methods
from vonk._compile.prelude.base import DEFINITIONS, MISSING, primitive

__all__ = ["DEFINITIONS", "MISSING", "functions", "methods", "primitive"]
