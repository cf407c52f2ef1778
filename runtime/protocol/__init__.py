"""Negotiation and translation, on JSON data. Nothing here does I/O or imports asyncio."""
