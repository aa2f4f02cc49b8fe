"""How much of the CPU this process may use."""

import os


def usable_cores() -> int:
    """Every core, unless OMP_NUM_THREADS allows fewer."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(int(limit), 1), cores) if limit.isdecimal() else cores
