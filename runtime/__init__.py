"""The hand-written half of an mcpgen package.

It imports nothing generated: each revision hands it a table of methods and models.
"""

import re

import pydantic

# Older releases silently drop an unknown member that is named like a field.
if [int(part) for part in re.findall(r"\d+", pydantic.VERSION)] < [2, 14, 2]:
    raise ImportError(
        f"This package needs pydantic 2.14.2 or later, not {pydantic.VERSION}."
    )
