"""Spreading stacks of small problems over cores.

Chunks and their random streams (`rng.spawn`) depend on the problem alone, never on the number of
cores, so that every `jobs` gives the same answer.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fa_cli.core.numerics.cores import limit_blas

Item = TypeVar("Item")
Value = TypeVar("Value")

SECONDS_WORTH_A_FORK = 0.1
FEWEST_TO_FORK = 5
"""The first item is timed alone, which among fewer would cost more than a fork gains."""

Progress = Callable[[str, int, int | None], None]
"""Told a stage's label, how much of it is done, and its total where that is known."""


def _ignore_progress(label: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Workers:
    """How many cores a computation may use, and whom it tells of its progress."""

    jobs: int = 1
    progress: Progress = _ignore_progress
    may_fork: bool = False
    """Whether long work may run in forks of this process, rather than in threads."""

    def map(
        self, work: Callable[[Item], Value], items: Sequence[Item], label: str, *, pure: bool = False
    ) -> list[Value]:
        """`work` applied to every item, in order, with progress reported under `label`.

        Say `pure` if `work` acts only through its value. A long job may then run in other processes, and raises
        `ChildProcessError` if one of them is killed.
        """
        self.progress(label, 0, len(items))
        values = []
        for value in self._values(work, items, pure):
            values.append(value)
            self.progress(label, len(values), len(items))
        return values

    def simulate(
        self,
        draw: Callable[[np.random.Generator, int], Value],
        draws: int,
        largest: int,
        rng: np.random.Generator,
        label: str,
    ) -> list[Value]:
        """A pure `draw(stream, count)` for each chunk of at most `largest` draws, each with its own random stream."""
        counts = [part.stop - part.start for part in chunks(draws, largest)]
        tasks = list(zip(rng.spawn(len(counts)), counts, strict=True))
        return self.map(lambda task: draw(*task), tasks, label, pure=True)

    def _values(self, work: Callable[[Item], Value], items: Sequence[Item], pure: bool) -> Iterator[Value]:
        if pure and self.may_fork and self.jobs > 1 and len(items) >= FEWEST_TO_FORK and _can_fork():
            began = time.perf_counter()
            yield work(items[0])
            items = items[1:]
            if (time.perf_counter() - began) * len(items) > SECONDS_WORTH_A_FORK:
                from fa_cli.core.numerics.forking import forked

                yield from forked(lambda at: work(items[at]), len(items), self.jobs, self.stream(work, items))
                return
        yield from self.stream(work, items) if len(items) > 1 else map(work, items)

    def stream(self, work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Lazy `map` that keeps only a few items in flight, so that memory stays flat."""
        if self.jobs == 1:
            yield from map(work, items)
            return
        from concurrent.futures import Future, ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.jobs, initializer=limit_blas)
        pending: deque[Future[Value]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            # After an error or Ctrl-C, the items that are under way are not waited for.
            pool.shutdown(wait=not pending, cancel_futures=True)


SERIAL = Workers()


def _can_fork() -> bool:
    """Only Linux's libraries survive a fork, and only if no other thread of the caller's may be inside one."""
    this = threading.current_thread()
    alone = this is threading.main_thread() and all(each.daemon or each is this for each in threading.enumerate())
    # The workers of a caller's own `multiprocessing.Pool` are daemons, which may not have children.
    daemon = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].current_process().daemon
    return sys.platform == "linux" and hasattr(os, "fork") and alone and not daemon


def chunks(count: int, largest: int) -> list[slice]:
    """Slices that cut `count` problems into chunks of nearly equal size, none above `largest`."""
    pieces = max(1, -(-count // max(1, largest)))
    edges = [count * piece // pieces for piece in range(pieces + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]
