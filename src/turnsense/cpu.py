"""The number of CPUs that this process can use, and settings that keep libraries from wasting them."""

import gc
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

CPU_COUNT_VARIABLE = "TURNSENSE_CORES"
_COLLECTION_THRESHOLD = 50_000  # allocations; Python's default is 700
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")


def get_cpu_count() -> int:
    """Return `TURNSENSE_CORES` if set, and otherwise the CPU affinity limited by the cgroup's CPU quota."""
    if (override := os.environ.get(CPU_COUNT_VARIABLE, "")).isdecimal():
        return max(int(override), 1)
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpu_count, *_read_cpu_quotas()])


def limit_blas_threads() -> None:
    """Keep NumPy's matrix products on the calling thread. It has no effect after NumPy is imported.

    Those of redaction are so small that they take ten times as long if their threads wait for a busy CPU.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def reduce_garbage_collection() -> None:
    """Search for reference cycles less often. Only a process that turnsense owns may call this."""
    gc.set_threshold(_COLLECTION_THRESHOLD)


def _read_cpu_quotas() -> Iterator[int]:
    """Yield the quota, in CPUs rounded up, of this process's cgroup and of each ancestor that has one."""
    try:
        memberships = [line.split(":", 2) for line in _CGROUP_MEMBERSHIP_PATH.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, cgroup in memberships:
        if not controllers:  # cgroup v2
            mount_point, file_names = _CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount_point, file_names = _CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may have its own cgroup at the mount point, which is the last ancestor.
        relative_path = PurePosixPath(cgroup.lstrip("/"))
        for directory in (relative_path, *relative_path.parents):
            with suppress(OSError, ValueError):  # no quota is "max" in v2 and -1 in v1
                content = " ".join((mount_point / directory / name).read_text() for name in file_names)
                quota, period = map(int, content.split())
                if quota > 0:
                    yield math.ceil(quota / period)
