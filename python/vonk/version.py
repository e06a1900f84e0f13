"""The version of PySpark whose API this is, since scripts test for it. vonk's own is `VERSION`."""

__version__ = "4.3.0"
