"""As much of `pyspark.sql` as RDD programs start from."""

from vonk._unsupported import DataFrame, SQLContext
from vonk.sql.session import SparkSession
from vonk.sql.types import Row

__all__ = ["DataFrame", "Row", "SQLContext", "SparkSession"]
