"""Running chunks in forks of this process.

A solver makes many short numpy calls, so threads spend much of their time handing the interpreter's lock back and
forth. A fork shares every array without copying it, needs no pickled function, and has a lock of its own.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from io import BytesIO
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

# Each child sets these for itself.
_task: Callable[[int], Any]
_between_tasks: threading.Lock


def forked(task: Callable[[int], Any], count: int, jobs: int, fallback: Iterator[Any]) -> Iterator[Any]:
    """`task(0)`, `task(1)` and so on, in order. Where no process can be started, the values of `fallback`."""
    listening, held = multiprocessing.Pipe(duplex=False)
    pool = None
    try:
        try:
            # Python warns of other threads, which the caller has ruled out.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                context = multiprocessing.get_context("fork")
                pool = ProcessPoolExecutor(min(jobs, count), context, _start_child, (task, listening, held))
                futures = [pool.submit(_run, number) for number in range(count)]
        except (OSError, NotImplementedError):
            yield from fallback
        else:
            yield from (pickle.loads(future.result()) for future in futures)
            pool.shutdown()
    except BrokenProcessPool as error:
        raise ChildProcessError("A worker process was killed, perhaps for lack of memory. Use fewer --jobs.") from error
    finally:
        held.close()
        listening.close()
        if pool is not None:
            pool.shutdown(cancel_futures=True)


def _start_child(task: Callable[[int], Any], listening: Connection, held: Connection) -> None:
    """A child ends itself once the parent's end of the pipe closes: on an error, on Ctrl-C, or with a killed parent."""
    global _task, _between_tasks
    _task, _between_tasks = task, threading.Lock()
    _between_tasks.acquire()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    held.close()

    def end_with_parent() -> None:
        listening.poll(None)
        # Between tasks a result may be half sent, and the parent would wait for the rest of it for ever.
        _between_tasks.acquire(timeout=1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(number: int) -> bytes:
    _between_tasks.release()
    try:
        _InLayout(packed := BytesIO(), protocol=5).dump(_task(number))
        return packed.getvalue()
    finally:
        _between_tasks.acquire()


class _InLayout(pickle.Pickler):
    """Keeps an array's layout in memory, on which later rounding depends. numpy does so itself only from 2.3 on."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.flags.forc:
            return NotImplemented
        whole = value.transpose(order := np.argsort(value.strides)[::-1])
        return (np.transpose, (whole, order.argsort())) if whole.flags.forc else NotImplemented
