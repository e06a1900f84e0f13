"""Rows with named fields."""

from __future__ import annotations

from typing import Any, NoReturn

from vonk.errors import PySparkRuntimeError, PySparkValueError


def _row(fields: list[str], values: tuple[Any, ...]) -> Row:
    row = Row(*values)
    row.__fields__ = fields
    return row


class Row(tuple[Any, ...]):
    """A tuple whose items have names: `Row(age=3).age`.

    With names alone it makes such rows: `Row("age")(3)`.
    """

    __fields__: list[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Row:
        if args and kwargs:
            raise PySparkValueError("a Row takes either values or named values, not both")
        row = super().__new__(cls, args or kwargs.values())
        if kwargs:
            row.__fields__ = list(kwargs)
        return row

    @property
    def _names(self) -> list[str] | None:
        return vars(self).get("__fields__")

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        """The fields as a dict, with nested rows as dicts too if `recursive`."""

        def convert(value: object) -> object:
            if isinstance(value, Row):
                return value.asDict(True)
            if isinstance(value, dict):
                return {key: convert(item) for key, item in value.items()}
            return list(map(convert, value)) if isinstance(value, list) else value

        if self._names is None:
            raise TypeError("this Row has no field names")
        return dict(zip(self._names, map(convert, self) if recursive else self))

    def __call__(self, *values: Any) -> Row:
        if len(values) > len(self):
            raise PySparkValueError(f"{self} cannot name {len(values)} values")
        return _row(list(self), values)

    def __contains__(self, item: object) -> bool:
        return super().__contains__(item) if self._names is None else item in self._names

    def __getitem__(self, item: Any) -> Any:
        if not isinstance(item, str):
            return super().__getitem__(item)
        if item not in (self._names or ()):
            raise PySparkValueError(f"the Row has no field {item!r}")
        return super().__getitem__(self.__fields__.index(item))

    def __getattr__(self, name: str) -> Any:
        if name not in (self._names or ()):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        if name != "__fields__":
            raise PySparkRuntimeError("a Row cannot be changed")
        vars(self)[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return (Row, tuple(self)) if self._names is None else (_row, (self._names, tuple(self)))

    def __repr__(self) -> str:
        if self._names is None:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(f'{name}={value!r}' for name, value in zip(self._names, self))})"


def __getattr__(name: str) -> NoReturn:
    from vonk import _unsupported

    if name.startswith("_"):
        raise AttributeError(name)
    raise _unsupported.refusal(name, _unsupported.SQL)
