"""Polling for conditions that another process brings about."""

import time
from contextlib import suppress

import psutil

TIMEOUT_S = 200


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_S
    while not predicate():
        assert time.monotonic() < deadline, f"the condition is still false after {TIMEOUT_S} s"
        time.sleep(0.02)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_for_exit(processes):
    wait_until(lambda: all(map(has_exited, processes)))
