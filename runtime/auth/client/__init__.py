"""How a client gets its tokens."""
