"""How an RDD of Python's becomes one of the engine's.

An operation such as `map` is only noted at first. Its function is pickled, with the others of its
chain, when something needs the engine's RDD: an action, a shuffle, `cache`. That is when PySpark
pickles it, and so when the variables that it captures are read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from vonk import _native as engine
from vonk import _pickling
from vonk._native import portable_hash
from vonk._rdd.state import is_stateless
from vonk.errors import PySparkRuntimeError, PySparkValueError

if TYPE_CHECKING:
    from vonk.context import SparkContext
    from vonk.rdd import RDD


class Partitioner:
    """Puts a key in the partition `partitionFunc(key) % numPartitions`."""

    def __init__(self, rdd: Base, numPartitions: int, partitionFunc: Callable[[Any], int]) -> None:
        self.numPartitions, self.partitionFunc = numPartitions, partitionFunc
        if partitionFunc is portable_hash:
            new = engine.Partitioner(numPartitions, None, True)
            self._native = rdd.ctx._hash_partitioners.setdefault(numPartitions, new)
        else:
            functions = rdd._ship([(partitionFunc, rdd._engine.properties())])
            self._native = engine.Partitioner(numPartitions, functions, is_stateless(partitionFunc))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioner) and self._native is other._native

    def __call__(self, k: object) -> int:
        return self.partitionFunc(k) % self.numPartitions


# The kinds of step that see a whole partition.
_WHOLE = ("partitions", "fold", "reduce", "sum")


class _Step(NamedTuple):
    parent: Base
    kind: str
    function: object
    # They hold the operation's scope.
    properties: engine.ScopeProperties
    keeps_keys: bool


class Base:
    def __init__(self, ctx: SparkContext, source: engine.Rdd | _Step) -> None:
        self.ctx = ctx
        self.partitioner: Partitioner | None = None
        self.is_cached = self.is_checkpointed = False
        self._step = source if isinstance(source, _Step) else None
        self._built = None if isinstance(source, _Step) else source

    def __reduce__(self) -> NoReturn:
        raise PySparkRuntimeError(
            "an RDD can only be used on the driver, not inside a task. Use a join or a broadcast"
        )

    @property
    def _engine(self) -> engine.Context:
        return self.ctx._engine

    def _then(self, kind: str, function: object, keeps_keys: bool = False) -> RDD[Any]:
        """This RDD with one more function applied."""
        from vonk.rdd import RDD

        child: RDD[Any] = RDD(
            self.ctx, _Step(self, kind, function, self._engine.properties(), keeps_keys)
        )
        child.partitioner = self.partitioner if keeps_keys else None
        return child

    def _wrap(self, native: engine.Rdd, by: Partitioner | None = None) -> RDD[Any]:
        """An RDD that the engine has made from this one."""
        from vonk.rdd import RDD

        child: RDD[Any] = RDD(self.ctx, native)
        child.partitioner = by
        return child

    def _chain(self) -> tuple[engine.Rdd, list[_Step]]:
        """The nearest RDD that is the engine's own, and the steps since."""
        rdd, steps = self, []
        while rdd._step is not None:
            steps.append(rdd._step)
            rdd = rdd._step.parent
        assert rdd._built is not None
        return rdd._built, steps[::-1]

    @property
    def _native(self) -> engine.Rdd:
        if self._built is None:
            native, steps = self._chain()
            functions = self._ship([(step.function, step.properties) for step in steps])
            for index, step in enumerate(steps):
                traits = step.keeps_keys, step.kind not in _WHOLE and is_stateless(step.function)
                native = native.step(step.kind, functions, index, step.properties, *traits)
            self._built = native
        return self._built

    def _afresh(self) -> Base:
        """This RDD with its functions as they are now. Only `collect` reuses a pickle."""
        return self if self._step is None else Base(self.ctx, self._step)

    def _settle(self) -> engine.Rdd:
        """Makes later chains start from this RDD, and not pass through it."""
        native, self._step = self._native, None
        return native

    def _ship(self, functions: list[tuple[object, engine.ScopeProperties]]) -> engine.Functions:
        return self._engine.functions(*_pickling.dump_functions(functions))

    def _collect(self, partitions: list[int] | None = None) -> list[Any]:
        with self.ctx._job():
            return self._native.collect(partitions)

    def _reducers(self, asked: int | None, *others: Base) -> int:
        """How many partitions a shuffle of this RDD and `others` makes."""
        if asked is None:
            return max(rdd._chain()[0].reducers() for rdd in (self, *others))
        if asked < 1:
            raise PySparkValueError(f"an RDD needs at least 1 partition, not {asked}")
        return int(asked)

    def _partitioner(
        self, asked: int | None, function: Callable[[Any], int], *others: Base
    ) -> Partitioner:
        """One that an input has already, if it fits, so that this input is not shuffled."""
        count = self._reducers(asked, *others)
        for own in (rdd.partitioner for rdd in (self, *others)):
            if own is not None and (own.numPartitions, own.partitionFunc) == (count, function):
                return own
        return Partitioner(self, count, function)
