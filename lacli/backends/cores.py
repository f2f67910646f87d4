"""How many cores this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """The cores in the affinity mask, capped by a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(cores or 1, cgroup_quota())))


@cache
def cgroup_quota(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> float:
    """The tightest quota, in cores, of this process's control group and its ancestors."""
    groups = [Path()]
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(path.lstrip("/"))
                groups += [group, *group.parents]
    quota = math.inf
    for group in groups:
        version_2 = [root / group / "cpu.max"]
        version_1 = [root / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in (version_2, version_1):
            # No limit is spelled "max" or -1.
            with suppress(OSError, ValueError):
                limit, period = map(int, " ".join(file.read_text() for file in files).split())
                if limit > 0:
                    quota = min(quota, limit / period)
    return quota
