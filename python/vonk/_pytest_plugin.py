"""`pytest --vonk` runs tests that import `pyspark` on vonk."""

from __future__ import annotations

from typing import TYPE_CHECKING

import vonk

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--vonk", action="store_true", help="make `import pyspark` give vonk")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This hook comes before any conftest.py, which may import pyspark itself.
    if early_config.known_args_namespace.vonk:
        vonk.install()
