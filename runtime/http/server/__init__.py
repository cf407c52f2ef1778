"""A server's HTTP transports, as one ASGI application."""
