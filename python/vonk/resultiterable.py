"""The values of one key, as `groupByKey` and `cogroup` give them."""

from vonk._native import ResultIterable

__all__ = ["ResultIterable"]
