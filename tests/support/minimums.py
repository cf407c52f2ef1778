"""The oldest version of each library that pyproject.toml allows."""

import re
import tomllib

from . import spec


def declared_minimums():
    project = tomllib.loads((spec.ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["test"]
    bounds = (re.match(r"([\w.-]+)>=([\d.]+)", line) for line in requirements)
    return dict(bound.groups() for bound in bounds if bound)
