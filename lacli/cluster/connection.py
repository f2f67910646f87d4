"""The client's line to a Dask scheduler. It connects, and listens on no port."""

import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

from lacli.cluster.versions import SCHEDULER, Versions, ask_scheduler
from lacli.errors import InputError, LacliError, MachineError
from lacli.version import __version__

#: Dask's own 30 s are too long to wait for a mistyped address. A user's setting counts.
_TIMEOUT_SETTING, _DEFAULT_TIMEOUT = "distributed.comm.timeouts.connect", "10s"
_CLOSING_SECONDS = 2


def check_address(address: str) -> None:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: install lacli with its extra `cluster`")
    from distributed.comm.addressing import get_address_host_port

    try:
        host, port = get_address_host_port(address)
    except (ValueError, TypeError, NotImplementedError):
        host, port = "", 0
    if not host or not 0 < port < 1 << 16:
        raise InputError(f"--scheduler is an address such as tcp://node1:8786, not {address!r}")


@contextmanager
def connect(address: str) -> Iterator["Connection"]:
    """Leaving cancels all that is still running."""
    import dask.config
    from dask.utils import parse_timedelta
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    # Every failure ends in a message of ours; Dask would log it too, with a traceback.
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.simplefilter("ignore", VersionMismatchWarning)
    setting = dask.config.get(_TIMEOUT_SETTING, _DEFAULT_TIMEOUT, config=dask.config.collect())
    patience = float(parse_timedelta(setting))
    try:
        client = Client(  # type: ignore[no-untyped-call]
            address, timeout=patience, name="lacli", set_as_default=False, direct_to_workers=False
        )
    except Exception as error:
        if answer := ask_scheduler(address, patience):
            versions = Versions()
            versions.check(SCHEDULER, answer)
            cause = f"cannot use the Dask scheduler at {address} ({_words(error)})"
            raise versions.failure(cause, "see its log") from None
        raise MachineError(
            f"cannot reach a Dask scheduler at {address} ({_words(error)}); "
            "check the address, that `dask scheduler` is running, and the TLS settings if any"
        ) from None
    try:
        yield Connection(client, address, patience)
    finally:
        with suppress(Exception):
            client.close(timeout=_CLOSING_SECONDS)  # type: ignore[no-untyped-call]


class Connection:
    """Calls functions of `lacli.cluster.worker`, which get their Dask worker as first argument."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        self._client, self.address = client, address
        #: Seconds to wait for a connection.
        self.patience = patience
        self._finished: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._entry = _entry()
        self.versions = Versions()
        with self._dask_errors():
            self.versions.check(SCHEDULER, self._call_scheduler("versions"))

    def workers(self) -> list[str]:
        with self._dask_errors():
            return sorted(self._client.nthreads(callback_timeout=3 * self.patience))

    def meet(self, workers: Collection[str]) -> list[str]:
        """Checks the versions of new workers, and returns those that have answered."""
        with self._dask_errors():
            question = {"msg": {"op": "versions"}, "workers": list(workers), "on_error": "ignore"}
            answers = self._call_scheduler("broadcast", **question)
            for worker, answer in answers.items():
                self.versions.check(f"worker {worker}", answer)
            return list(answers)

    def ask(self, workers: Collection[str], *call: Any) -> dict[str, Any]:
        """The answer of each of these workers that is still alive."""
        with self._dask_errors():
            replies = self._client.run(
                self._entry, __version__, pickle.dumps(call), workers=workers, on_error="return"
            )
            alive = {key: reply for key, reply in replies.items() if not isinstance(reply, OSError)}
            return {worker: _unpacked(reply) for worker, reply in alive.items()}

    def submit(self, number: int, worker: str, *call: Any) -> None:
        """If that worker dies, Dask gives the call to another."""
        placement = {"workers": [worker], "allow_other_workers": True, "pure": False}
        with self._dask_errors():
            future = self._client.submit(self._entry, __version__, pickle.dumps(call), **placement)

        # On a thread, since fetching an answer whose worker has just died waits for another.
        def collect() -> None:
            try:
                self._finished.put((number, future.result()))
            except BaseException as error:
                self._finished.put((number, error))

        threading.Thread(target=collect, daemon=True).start()

    def next_finished(self, timeout: float) -> tuple[int, Any] | None:
        """The number and the answer of a submitted call; None if none ends in time."""
        try:
            number, reply = self._finished.get(timeout=timeout)
        except Empty:
            return None
        with self._dask_errors():
            return number, _unpacked(reply)

    def listen(self, topic: str, hear: Callable[..., None]) -> None:
        """`hear` is called on another thread, with the items of each message."""
        with self._dask_errors():
            self._client.subscribe_topic(topic, lambda event: hear(*event[1]))

    def _call_scheduler(self, name: str, **arguments: Any) -> Any:
        return self._client.sync(getattr(self._client.scheduler, name), **arguments)

    @contextmanager
    def _dask_errors(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            yield
        except LacliError:
            raise
        except KilledWorker:
            raise self.versions.failure(
                "one part has outlived several workers, which died while computing it",
                "see their logs, and give them more memory or lower --memory",
            ) from None
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise self.versions.failure(
                    f"lost the Dask scheduler at {self.address}", "see its log, and start it again"
                ) from None
            raise self.versions.failure(
                f"the cluster failed ({_words(error)})",
                "see its logs, and check that it runs the same versions of Python and Dask as "
                "this command",
            ) from None


def _entry() -> Callable[..., tuple[str, str, Any]]:
    """A nested function travels as code. So the scheduler needs no lacli, and a worker with none
    or with another version can say so before it unpickles anything of ours."""

    def lacli_task(version: str, call: bytes, dask_worker: Any = None) -> tuple[str, str, Any]:
        import pickle
        import traceback

        from distributed import Reschedule, get_worker

        worker = dask_worker or get_worker()
        try:
            from lacli import __version__ as own
        except ImportError as error:
            return worker.address, "machine", f"cannot import lacli ({error}); install it there"
        if own != version:
            cause = f"runs lacli {own}, and this is version {version}"
            return worker.address, "machine", f"{cause}; install the same one, and restart it"
        from lacli.errors import InputError, MachineError

        function, *arguments = pickle.loads(call)
        try:
            return worker.address, "done", pickle.dumps(function(worker, *arguments))
        except InputError as error:
            return worker.address, "input", str(error)
        except (MachineError, OSError) as error:
            return worker.address, "machine", str(error)
        except MemoryError:
            return worker.address, "machine", "out of memory; lower --memory or --threads"
        except Reschedule:
            raise
        except Exception:
            details = traceback.format_exc().rstrip()
            return worker.address, "machine", f"internal error; please report it\n{details}"

    return lacli_task


def _unpacked(reply: tuple[str, str, Any] | BaseException) -> Any:
    if isinstance(reply, BaseException):
        raise reply
    worker, status, value = reply
    if status != "done":
        raise (InputError if status == "input" else MachineError)(f"worker {worker}: {value}")
    return pickle.loads(value)


def _words(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
