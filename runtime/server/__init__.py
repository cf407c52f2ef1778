"""The server role, on stdio and in memory."""
