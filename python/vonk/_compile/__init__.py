"""The Python side of the compiler: it describes functions to the crate `vonk-compile`."""
