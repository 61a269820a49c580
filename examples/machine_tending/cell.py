#!/usr/bin/env python3
"""The setup_trial, run_policy and reset_cell hooks: `cell.py setup`, `run` and `reset`.

They command the simulator through its socket. At a real cell, `send_command` would call the PLC,
the part feeder and the policy's node.
"""

import json
import os
import socket
import sys
from pathlib import Path

EMPTY_BIN_PATH = Path("bin_empty")  # Stands for a sensor: create the file to pause the cell.


def send_command(request):
    """Send `request`, wait until the cell has carried it out, and exit with 1 if that failed."""
    if not (socket_path := os.environ.get("ROBOGATE_STANDIN_SOCKET")):
        sys.exit("ROBOGATE_STANDIN_SOCKET is not set: these hooks need `robogate live --sim`")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(socket_path)
        connection.sendall(json.dumps(request).encode() + b"\n")
        response = json.loads(connection.makefile().readline())
    if not response["ok"]:
        sys.exit(response["error"])


def main():
    command, trial = sys.argv[1], json.load(sys.stdin)
    if command != "setup":
        send_command({"command": command})
    elif EMPTY_BIN_PATH.exists():
        print(json.dumps({"pause": "the bin of blanks is empty"}))
    else:
        send_command({"command": command, "conditions": trial["conditions"], "seed": trial["seed"]})


if __name__ == "__main__":
    main()
