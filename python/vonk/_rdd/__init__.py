"""The methods of `RDD`, by subject. `vonk.rdd` puts them together."""
