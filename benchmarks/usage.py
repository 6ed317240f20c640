"""Runs a command in a subprocess, and measures its wall time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple


class Usage(NamedTuple):
    seconds: float
    peak_gib: float


def run_command(*positional: str, stdout: str = os.devnull, **flags: Any) -> Usage:
    """Runs `headhunter`. On Linux a child's peak memory is at least its parent's, so keep the caller small."""
    arguments = [*positional, *(f"--{name}={value}" for name, value in flags.items())]
    with tempfile.TemporaryFile("w+") as stderr, open(stdout, "w") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "headhunter_tf", *arguments], stdout=output, stderr=stderr)
        _, status, resource_usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            stderr.seek(0)
            raise SystemExit(f"{' '.join(arguments)} failed:\n{stderr.read()}")
    return Usage(time.perf_counter() - start_time, resource_usage.ru_maxrss / 2**20)
