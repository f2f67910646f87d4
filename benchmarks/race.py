"""Times lacli and its peers on one stack, in turns, and checks what they computed."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from math import inf, prod
from typing import Any

from benchmarks.peers import Peer
from benchmarks.workloads import WORKLOADS, lacli_function, worst_ratio
from lacli.arrays import Array

#: A turn repeats a call for this long. After a pause, a virtual machine can take 0.1 s of load
#: before it gives each of its cores in full.
TURN_SECONDS = 0.15
#: A first look is shorter. A call that takes this long has no overhead to speak of.
GLANCE_SECONDS = 0.015
#: How far behind the fastest peer another may be after a glance, and after a turn, and stay in.
BEHIND_AT_A_GLANCE, BEHIND_AFTER_A_TURN = 2.5, 1.25
#: A peer that would take longer for the whole stack keeps the part that it had for its glance.
LONGEST_SECONDS = 1


def wait_until_idle() -> None:
    """OpenBLAS, OpenMP and XLA workers spin after a call, on cores that the next call needs."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.002:
            return


@dataclass
class Contestant:
    call: Callable[[], Any]
    count: int
    setting: Callable[[], AbstractContextManager[object]] = nullcontext
    name: str = "lacli"
    threads: int | None = None
    #: Per matrix, in its fastest call so far.
    microseconds: float = inf
    #: LAPACK's test ratio of its result.
    ratio: float = inf

    def take_turn(self, seconds: float = TURN_SECONDS, calls: int = 1) -> Any:
        """Calls at least that often, and returns the last result."""
        with self.setting():
            wait_until_idle()
            end = time.perf_counter() + seconds
            while True:
                start = time.perf_counter()
                result = self.call()
                stop = time.perf_counter()
                self.microseconds = min(self.microseconds, (stop - start) * 1e6 / self.count)
                calls -= 1
                if calls <= 0 and stop >= end:
                    return result
                del result


def take_turns(
    contestants: Sequence[Contestant], rounds: int, seconds: float = TURN_SECONDS
) -> None:
    """In rotation, so that a drift of the machine's speed meets them all."""
    for _ in range(rounds):
        for contestant in contestants:
            contestant.take_turn(seconds)


def enter_lacli(
    operation: str,
    inputs: Sequence[Array],
    threads: int | None = None,
    setting: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Contestant:
    """lacli after a first glance: the Python function with its default arrays and options."""
    call = partial(lacli_function(operation), *inputs, device="cpu", threads=threads)
    contestant = Contestant(call, prod(inputs[0].shape[:-2]), setting, threads=threads)
    result = contestant.take_turn(GLANCE_SECONDS, calls=2)
    if not result.info.any():
        arrays = [getattr(result, name) for name in WORKLOADS[operation].arrays]
        contestant.ratio = worst_ratio(operation, inputs, arrays)
    return contestant


def enter_peer(
    peer: Peer, operation: str, inputs: Sequence[Array], threads: int, whole: bool
) -> Contestant:
    """A peer after a first glance, on the whole stack or on as much of it as takes that long."""
    total = prod(inputs[0].shape[:-2])
    count = total if whole or peer.compiles else min(total, max(2 * threads, total // 256))
    while True:
        part = inputs if count == total else [stack[:count] for stack in inputs]
        setting = partial(peer.threads, threads)
        contestant = Contestant(peer.prepare(operation, part), count, setting, peer.name, threads)
        # The first call may load libraries and start threads.
        result = contestant.take_turn(GLANCE_SECONDS, calls=2)
        if count == total or contestant.microseconds * count >= GLANCE_SECONDS * 1e6:
            contestant.ratio = worst_ratio(operation, part, peer.arrays(operation, result))
            return contestant
        count = min(
            total, max(2 * count, int(1.2 * GLANCE_SECONDS * 1e6 / contestant.microseconds))
        )


def race(
    operation: str,
    inputs: Sequence[Array],
    peers: Sequence[Peer],
    thread_settings: Sequence[int],
    rounds: int,
    others: Sequence[Contestant],
) -> dict[str, Contestant]:
    """Each peer at its best thread setting. `others` take their turns among the contenders."""
    entries = [
        (peer, threads, enter_peer(peer, operation, inputs, threads, whole=False))
        for peer in peers
        if operation in peer.routines
        for threads in thread_settings
    ]

    def behind(entry: Contestant) -> float:
        return entry.microseconds / min(other.microseconds for *_, other in entries)

    for peer, threads, entry in entries:
        threaded = threads > 1 or peer.compiles
        brief = 2 * entry.microseconds * entry.count < TURN_SECONDS * 1e6
        if threaded and brief and BEHIND_AFTER_A_TURN < behind(entry) < BEHIND_AT_A_GLANCE:
            entry.take_turn()
    contenders, stragglers, total = [], [], prod(inputs[0].shape[:-2])
    for peer, threads, entry in entries:
        if behind(entry) > BEHIND_AFTER_A_TURN:
            stragglers.append(entry)
        elif entry.count == total or entry.microseconds * total > LONGEST_SECONDS * 1e6:
            contenders.append(entry)
        else:
            contenders.append(enter_peer(peer, operation, inputs, threads, whole=True))
    take_turns([*others, *contenders], rounds)
    slowest_first = sorted(contenders + stragglers, key=lambda entry: -entry.microseconds)
    return {entry.name: entry for entry in slowest_first}
