"""Times contenders side by side: one process each, taking turns."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

WARM_UP_ROWS = 48


class Round(NamedTuple):
    """What one turn of one contender took."""

    seconds: float
    cores: float
    kernel_share: float
    peak_gb: float


def peak_gb(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _serve(pipe, prepare: Callable[[], Callable]) -> None:
    work = prepare()
    while (rows := pipe.recv()) is not None:
        before, started = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
        work(rows)
        seconds = time.perf_counter() - started
        after = resource.getrusage(resource.RUSAGE_SELF)
        user, kernel = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
        used = user + kernel + 1e-9
        pipe.send(Round(seconds, used / seconds, kernel / used, peak_gb()))


def race(contenders: dict[str, Callable], rows, rounds: int) -> dict[str, list[Round]]:
    """Each contender is a function that sets up, and returns the work on some rows."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, prepare in contenders.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, prepare), daemon=True).start()
        theirs.close()
        pipes[name].send(rows[-WARM_UP_ROWS:])
    for pipe in pipes.values():
        pipe.recv()
    timings = {name: [] for name in pipes}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            pipe.send(rows)
            timings[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(None)
    return timings


def report(title: str, timings: dict[str, list[Round]]) -> None:
    """Prints each contender's time as a multiple of the first one's, round by round."""
    ours = next(iter(timings.values()))
    print(f"\n{title:36}    time ratio (range)    round  cores  kernel     peak")
    for name, rounds in timings.items():
        ratios = [a.seconds / b.seconds for a, b in zip(rounds, ours, strict=True)]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        typical, last = statistics.median(x.seconds for x in rounds), rounds[-1]
        kernel = statistics.median(each.kernel_share for each in rounds)
        cores = statistics.median(each.cores for each in rounds)
        print(
            f"{name:36}{ratio:>22}{typical:8.1f}s{cores:7.1f}{kernel:8.1%}"
            f"{last.peak_gb:6.1f} GB",
            flush=True,
        )
