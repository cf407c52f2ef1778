"""Times mcpgen beside its peers. Run `make bench`."""
