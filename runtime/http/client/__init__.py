"""A client's HTTP transport."""
