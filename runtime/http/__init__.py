"""The HTTP transports of every revision: a thin layer over the connection core."""
