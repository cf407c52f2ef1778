"""Runs a server on stdio, and writes its traffic as a recording.

python tee.py RECORDING COMMAND...
"""

import json
import os
import subprocess
import sys
import threading

path, *command = sys.argv[1:]
recording = os.open(path, os.O_WRONLY | os.O_APPEND)
server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def copy(sender, source, sink):
    for line in source:
        # A client may start the server twice, to probe it first.
        record = {"connection": f"client-{os.getpid()}", "sender": sender}
        record["message"] = json.loads(line)
        os.write(recording, json.dumps(record).encode() + b"\n")
        sink.write(line)
        sink.flush()
    sink.close()


requests = "client", os.fdopen(os.dup(0), "rb"), server.stdin
threading.Thread(target=copy, args=requests, daemon=True).start()
copy("server", server.stdout, sys.stdout.buffer)
sys.exit(server.wait())
