"""Accepted by `SparkContext`, and without effect: the engine has one format of its own."""


class CPickleSerializer:
    """Without effect."""


class MarshalSerializer:
    """Without effect."""


PickleSerializer = CloudPickleSerializer = CPickleSerializer
