"""Which Python and which Dask the scheduler and the workers run, beside this client's.

Dask answers `versions` in plain values, so it can be asked where no pickled code would run.
"""

import asyncio
import sys
from collections.abc import Mapping
from typing import Any

from lacli.errors import MachineError

SCHEDULER = "the scheduler"
_ASKING_SECONDS = 2.0


class Versions:
    """Another Python cannot run our tasks. Another Dask often can, so only a failure names it."""

    def __init__(self) -> None:
        import distributed

        self._dask = distributed.__version__  # type: ignore[attr-defined]
        self._other_dask: str | None = None

    def check(self, who: str, answer: Mapping[str, Any]) -> None:
        python = ".".join(answer["host"]["python"].split(".")[:2])
        own = "{}.{}".format(*sys.version_info)
        if python != own:
            raise MachineError(
                f"{who} runs Python {python}, and this command runs Python {own}; "
                "start both from the same environment"
            )
        dask = answer["packages"].get("distributed")
        if dask and dask != self._dask and not self._other_dask:
            self._other_dask = f"{who} runs Dask {dask}, and this command runs Dask {self._dask}"

    def failure(self, cause: str, remedy: str) -> MachineError:
        """`remedy` holds where the versions agree."""
        if self._other_dask:
            remedy = f"{self._other_dask}; install the same one everywhere"
        return MachineError(f"{cause}; {remedy}")


def ask_scheduler(address: str, patience: float) -> Mapping[str, Any] | None:
    """For a scheduler that Dask's client has failed to join. None if there is no answer."""
    from distributed import Security, rpc

    async def ask() -> Any:
        security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        async with rpc(address, connection_args=security) as scheduler:  # type: ignore[no-untyped-call]
            return await scheduler.versions()

    try:
        return dict(asyncio.run(asyncio.wait_for(ask(), min(patience, _ASKING_SECONDS))))
    except Exception:
        return None
