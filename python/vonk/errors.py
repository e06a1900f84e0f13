"""What vonk raises, and how an exception gets from a task to the driver."""

import pickle
from contextlib import suppress


class PySparkException(Exception):
    """The base of all of vonk's own errors."""


class PySparkValueError(PySparkException, ValueError):
    """An argument or a setting makes no sense."""


class PySparkTypeError(PySparkException, TypeError):
    """An argument or a key has a type that will not do."""


class PySparkRuntimeError(PySparkException, RuntimeError):
    """A call came at the wrong time, or in the wrong place."""


class PySparkPicklingError(PySparkException, pickle.PicklingError):
    """A function holds something that cannot be sent to workers."""


class UnsupportedError(PySparkException, NotImplementedError):
    """That part of PySpark needs Spark itself."""


class JobError(PySparkException, RuntimeError):
    """A job failed or was cancelled. If the user's code raised, that is its `__cause__`."""


class InputMissingError(JobError, FileNotFoundError):
    """An input path or pattern names nothing."""


class OutputExistsError(JobError, FileExistsError):
    """The output folder is there already."""


# What scripts catch when a job fails.
Py4JJavaError = Py4JError = PythonException = JobError


def _describe(error: BaseException) -> tuple[str, bytes]:
    """In a worker: the error's message, and what `_from_engine` needs."""
    import traceback

    from vonk._classes import dump_with_classes
    from vonk._scopes import is_own_file

    frames = [f for f in traceback.extract_tb(error.__traceback__) if not is_own_file(f.filename)]
    message = "".join(traceback.format_exception_only(error))
    if frames:
        message += "".join(["Traceback in the worker:\n", *traceback.format_list(frames)])
    try:
        return message.rstrip(), dump_with_classes(error)
    except Exception:
        return message.rstrip(), b""


def _from_engine(kind: str, message: str, pickled: bytes) -> BaseException:
    from vonk._classes import load_with_classes

    error: BaseException = globals()[kind](message)
    # Many exceptions cannot be rebuilt from their `args`. The message has all that they said.
    with suppress(Exception):
        error.__cause__ = load_with_classes(pickled) if pickled else None
    return error
