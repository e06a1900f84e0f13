"""What `vonk submit` and `vonk shell` run."""

import io
import os
import sys
import traceback
from typing import Any

import vonk
from vonk import _process
from vonk.files import import_entry, local_path


def _prepare() -> None:
    vonk.install()
    listed = vonk.SparkConf().get("spark.submit.pyFiles") or ""
    for path in map(local_path, filter(None, listed.split(","))):
        sys.path.insert(0, import_entry(path))


def submit() -> None:
    """Runs the script as `python` would: as the real `__main__`, which outlives its last line."""
    del sys.argv[0]
    _prepare()
    script = os.path.abspath(sys.argv[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__file__ = script
    try:
        with io.open_code(script) as source:
            code = compile(source.read(), script, "exec")
        exec(code, vars(main))
    except Exception as error:
        # The traceback begins in the script, and not here.
        inner = error.__traceback__ and error.__traceback__.tb_next
        error.with_traceback(inner)
        if sys.excepthook is not sys.__excepthook__:
            sys.excepthook(type(error), error, inner)
            sys.exit(1)
        # A scheduler keeps standard error as the job's log.
        sys.stderr.write(_process.redact("".join(traceback.format_exception(error))))
        sys.exit(1)


def shell(names: dict[str, Any]) -> None:
    _prepare()
    spark = vonk.SparkSession.builder.getOrCreate()
    names.update(spark=spark, sc=spark.sparkContext)
    del names["shell"]
    print(f"vonk {vonk.VERSION} on {spark.sparkContext.master}: `sc` and `spark` are ready.")
