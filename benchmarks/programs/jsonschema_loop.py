"""Checks a recording with the `jsonschema` package, and prints the seconds it took.

python jsonschema_loop.py SCHEMA RECORDING
"""

import json
import sys
import time
from functools import cache
from pathlib import Path

import jsonschema

document = json.loads(Path(sys.argv[1]).read_bytes())
definitions = {
    node["properties"]["method"]["const"]: name
    for name, node in document["$defs"].items()
    if "const" in node.get("properties", {}).get("method", {})
}


@cache
def validator(name):
    return jsonschema.Draft202012Validator(document | {"$ref": f"#/$defs/{name}"})


start = time.perf_counter()
asked = {}
with open(sys.argv[2], "rb") as lines:
    next(lines)
    for line in lines:
        message = json.loads(line)["message"]
        if "method" in message:
            asked[message.get("id")] = name = definitions[message["method"]]
            assert validator(name).is_valid(message)
        else:
            name = asked.pop(message["id"]).replace("Request", "Result")
            assert validator("JSONRPCResultResponse").is_valid(message)
            assert validator(name).is_valid(message["result"])
print(time.perf_counter() - start)
