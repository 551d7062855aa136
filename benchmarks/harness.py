"""Time one piece of work for us and for our peers, each in a process of its own."""

import ctypes
import gc
import importlib
import multiprocessing
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import psutil

OURS = "Tenfold"
#: A side is repeated for about this long, by the table that its case is in.
REPEAT_SECONDS = {"ROWS": 1.0, "SWEEP": 0.2}
#: A side whose first run is slower runs only once. Our first run may include compiling.
SLOW_SECONDS, OUR_SLOW_SECONDS = 3.0, 30.0
PACKAGES = [
    *("numpy", "scipy", "numba", "scikit-learn", "scikit-learn-intelex", "lightgbm", "xgboost"),
    *("xgboost-cpu", "pykdtree", "hmmlearn", "python-crfsuite"),
]
_LINUX = platform.system() == "Linux"


class Run(NamedTuple):
    """The work to time, and the quality figure of what it returned."""

    work: Callable[[], Any]
    quality: Callable[[Any], float] | None = None


#: Takes the case's data, does whatever is not to be timed, and returns what is.
Side = Callable[[Any], Run]


class Target(NamedTuple):
    """How many times as fast as the peer we aim to be; with no peer named, as the fastest."""

    ratio: float
    peer: str | None = None


@dataclass(frozen=True, kw_only=True)
class Case:
    work: str
    data: Callable[[], Any]
    ours: Side
    peers: Mapping[str, Side] = field(default_factory=dict)
    #: What the sides' quality figure is.
    quality: str = "accuracy"
    must: Target | None = None
    goal: Target | None = None


@dataclass(frozen=True)
class Measurement:
    seconds: float | None = None
    quality: float | None = None
    #: The most resident memory that the work added. Only Linux tells it.
    peak_bytes: int | None = None
    runs: int = 0
    error: str | None = None


def cases_of(family: str, table: str) -> list[Case]:
    """The `ROWS` or the `SWEEP` of a module in `benchmarks.library`."""
    return getattr(importlib.import_module(f"benchmarks.library.{family}"), table, [])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _high_water_mark() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _ballast() -> list[tuple[bytes, ...]]:
    """Small objects of each size, enough to fill the free pools that Python will not hand back."""
    ballast, process = [], psutil.Process()
    for size in range(48, 513, 16):
        grown = 0
        while grown < size * 512:
            before = process.memory_info().rss
            ballast.append(tuple(bytes(size - sys.getsizeof(b"")) for _ in range(1024)))
            grown = process.memory_info().rss - before
    return ballast


def _watched(run: Run) -> Measurement:
    """One run, with its quality and its peak memory."""
    gc.collect()
    if _LINUX:
        # The work would reuse freed memory unseen, so fill it or hand it back. Then reset the mark.
        _held = _ballast()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _high_water_mark()
    seconds, result = timed(run.work)
    peak = _high_water_mark() - before if _LINUX else None
    return Measurement(seconds, float(run.quality(result)) if run.quality else None, peak, 1)


def _measure_here(family: str, table: str, position: int, side: str) -> Measurement:
    case = cases_of(family, table)[position]
    run = (case.ours if side == OURS else case.peers[side])(case.data())
    cold = _watched(run)
    if cold.seconds > (OUR_SLOW_SECONDS if side == OURS else SLOW_SECONDS):
        return cold
    warm = _watched(run)
    times = [warm.seconds]
    while sum(times) < REPEAT_SECONDS[table] * (3 if len(times) < 3 else 1) and len(times) < 50:
        times.append(timed(run.work)[0])
    return Measurement(min(times), warm.quality, warm.peak_bytes, len(times))


def measure(family: str, table: str, position: int, side: str) -> Measurement:
    """Measure one side of a case in a new process. A side that fails is recorded as such."""
    # These pin OpenBLAS to a slower kernel, which would handicap whoever relies on it.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["algorithms", "benchmarks.sides"])
    with ProcessPoolExecutor(1, context) as process:
        future = process.submit(_measure_here, family, table, position, side)
        error = future.exception()
    return Measurement(error=f"{type(error).__name__}: {error}") if error else future.result()


def _against(target: Target | None, ratios: Mapping[str, float]) -> dict[str, Any] | None:
    if target is None:
        return None
    peer = target.peer or min(ratios, key=ratios.__getitem__, default=None)
    ratio = ratios.get(peer)
    met = None if ratio is None else ratio >= target.ratio
    return {"target": target.ratio, "peer": peer, "ratio": ratio, "met": met}


def compare(family: str, table: str, position: int, *, ours_only: bool = False) -> dict[str, Any]:
    """Measure every side of a case, and set the ratios beside its targets."""
    case = cases_of(family, table)[position]
    names = [OURS] if ours_only else [OURS, *case.peers]
    sides = {name: measure(family, table, position, name) for name in names}
    ratios = {
        name: side.seconds / sides[OURS].seconds
        for name, side in sides.items()
        if name != OURS and side.seconds and sides[OURS].seconds
    }
    return {
        "family": family,
        "work": case.work,
        "quality": case.quality,
        "sides": {name: asdict(side) for name, side in sides.items()},
        "ratios": ratios,
        "must": _against(case.must, ratios),
        "goal": _against(case.goal, ratios),
    }


def environment() -> dict[str, Any]:
    """The hardware and the versions that the figures belong to."""
    processor = platform.processor()
    if _LINUX:
        found = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = found[0] if found else platform.machine()
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "processor": processor,
        "cores": len(os.sched_getaffinity(0)) if _LINUX else os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version()}
        | {name: installed[name] for name in PACKAGES if name in installed},
    }
