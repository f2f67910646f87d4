"""Whether Dask has cancelled a task. It cannot stop a thread, so the task has to ask.

The public way is to ask the scheduler, which spends 0.3 ms on each answer: 350 workers that ask ten
times a second would leave it time for nothing else. The worker's own table answers in 60 ns, but is
private. With a Dask that has no such table, a cancelled shard is computed to its end.
"""

from typing import Any


def is_cancelled(worker: Any, key: object) -> bool:
    """Also if the client was killed, or the worker is closing."""
    try:
        task = worker.state.tasks.get(key)
        return bool(task is None or task.state == "cancelled" or "clos" in worker.status.name)
    except AttributeError:
        return False
