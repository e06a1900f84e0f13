"""As much of `pyspark.sql` as RDD programs start from."""

from vonk._unsupported import SQLContext
from vonk.sql.session import DataFrame, SparkSession
from vonk.sql.types import Row

__all__ = ["DataFrame", "Row", "SQLContext", "SparkSession"]
