"""The client role, and the transport to a server that runs as a child process."""
