"""JSON-RPC over any transport: what a client and a server have in common."""
