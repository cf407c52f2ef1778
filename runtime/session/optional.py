"""Libraries that only some features need."""

from importlib import import_module
from typing import Any


def require(module: str, feature: str, package: str | None = None) -> Any:
    """Import a library on first use, or say which one to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise ImportError(
            f"{feature} needs a library: pip install {package or error.name}"
        ) from None
