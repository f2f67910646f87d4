"""The workers of a cluster as they come and go, and the GPU that belongs to each."""

import time
from collections import Counter
from collections.abc import Mapping

from lacli.cluster.connection import Connection
from lacli.cluster.worker import Assignment, Profile, probe

REFRESH_SECONDS = 0.5


class Roster:
    def __init__(self, connection: Connection, assignment: Assignment) -> None:
        self._connection, self._assignment = connection, assignment
        #: The living workers, by address.
        self.profiles: dict[str, Profile] = {}
        self.gpus: dict[str, int] = {}
        self._manned_at = self._refreshed_at = time.monotonic()
        self._refresh(connection.patience)
        while not self.profiles:
            time.sleep(REFRESH_SECONDS)
            self._refresh(connection.patience)

    def keep_up(self) -> None:
        """Call often. Once a run is going, workers that restart get more time to come back."""
        if time.monotonic() - self._refreshed_at >= REFRESH_SECONDS:
            self._refresh(3 * self._connection.patience)

    def _refresh(self, patience: float) -> None:
        living = self._connection.workers()
        self.profiles = {key: self.profiles[key] for key in living if key in self.profiles}
        new = [key for key in living if key not in self.profiles]
        if new and (met := self._connection.meet(new)):
            self.profiles |= self._connection.ask(met, probe, self._assignment)
        self.gpus = share_gpus(self.profiles, self.gpus)
        self._refreshed_at = time.monotonic()
        if self.profiles:
            self._manned_at = self._refreshed_at
        elif self._refreshed_at - self._manned_at >= patience:
            raise self._connection.versions.failure(
                f"the cluster at {self._connection.address} has had no workers for {patience:g} s",
                "start some with `dask worker`",
            )


def share_gpus(profiles: Mapping[str, Profile], before: Mapping[str, int]) -> dict[str, int]:
    """Each worker keeps its GPU. A new one gets the least used of those that it sees."""
    gpus = {worker: gpu for worker, gpu in before.items() if worker in profiles}
    users = Counter((profiles[worker].place, gpu) for worker, gpu in gpus.items())
    for worker, profile in profiles.items():
        if profile.gpus and worker not in gpus:
            _, gpus[worker] = min((users[profile.place, gpu], gpu) for gpu in range(profile.gpus))
            users[profile.place, gpus[worker]] += 1
    return gpus
