"""Time whole processes, start-up included."""

import os
import statistics
import subprocess
import time


def time_process(command, repeats=3, statuses=(0,), **options):
    """The median seconds after a warm-up run, and the peak resident megabytes of any one process."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), **quiet, **options).pid, 0)
        if os.waitstatus_to_exitcode(status) not in statuses:
            raise SystemExit(f"This failed: {' '.join(map(str, command))}")
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:] or seconds), usage.ru_maxrss // 1024
