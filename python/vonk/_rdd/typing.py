"""The type variables of the methods' signatures."""

import os
from collections.abc import Hashable
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Path = str | os.PathLike[str]
