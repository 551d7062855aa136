"""The loaded models of one process.

A request for a known reference touches two dicts and no database. A thread watches the registry's
epoch, and works out every reference again when it moves; while the database is down, the references
stay as they are.
"""

import asyncio
import threading
import time
from dataclasses import dataclass
from functools import partial

import orjson
from prometheus_client import Counter, Gauge

from algorithms.core.arrays import Json
from service.database import Database, blobs
from service.errors import NotFound, Unavailable
from service.logs import log
from service.models import artifact, registry
from service.pipelines.base import Pipeline

_POLL_SECONDS = 0.04

_LOADS = Counter("tenfold_model_cache_loads", "Models loaded, because a request missed the cache.")
_EVICTIONS = Counter("tenfold_model_cache_evictions", "Models unloaded to make room.")
_BYTES = Gauge("tenfold_model_cache_bytes", "Size of loaded models.", multiprocess_mode="livesum")
_MODELS = Gauge("tenfold_model_cache_models", "Loaded models.", multiprocess_mode="livesum")


@dataclass(slots=True)
class Loaded:
    #: The `model` of a reply: id, name and version.
    identity: Json
    pipeline: Pipeline
    size: int
    #: The measured cost of a request, for each byte of its body.
    seconds_per_byte: float
    last_used: float = 0.0


def load_pipeline(db: Database, ref: str) -> tuple[Json, Pipeline, int]:
    """A model's identity, its pipeline, and the size of its file."""
    identity, blob_id = registry.file_of(db, ref)
    content = blobs.read(db, blob_id)
    return identity.model_dump(), artifact.read(content).pipeline, len(content)


def _rehearse(pipeline: Pipeline) -> float:
    """Answer the example, which loads the kernels. Returns its best time for each byte."""
    example, times = pipeline.example(), []
    for _ in range(3):
        started = time.perf_counter()
        pipeline.reply(**example)
        times.append(time.perf_counter() - started)
    return min(times) / len(orjson.dumps(example))


class ModelCache:
    def __init__(self, db: Database, capacity: int) -> None:
        self._db, self._capacity = db, capacity
        self._ids: dict[str, str] = {}
        self._models: dict[str, Loaded] = {}
        self._loading: dict[str, asyncio.Future[Loaded]] = {}
        self._epoch = -1
        # Orders what is learned of references, so that older news never replaces newer.
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="model-cache", daemon=True)

    def start(self) -> None:
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()

    async def get(self, ref: str) -> Loaded:
        model = self._models.get(self._ids.get(ref, ref))
        if model is None:
            try:
                model = await self._fetch(ref)
            except NotFound:  # perhaps deleted as it loaded, and the reference means another now
                model = await self._fetch(ref)
        model.last_used = time.monotonic()
        return model

    def refresh(self) -> None:
        """Catch up with the registry. This blocks."""
        with self._lock:
            if not (self._ids or self._models):
                return
            with self._db.read() as connection:
                if (epoch := registry.epoch(connection)) == self._epoch:
                    return
                rows = {
                    ref: registry.lookup(connection, ref) for ref in {*self._ids, *self._models}
                }
            self._ids = {ref: row.id for ref, row in rows.items() if row}
            self._keep({id: model for id, model in self._models.items() if rows[id]})
            self._epoch = epoch

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self.refresh()
            except Unavailable:
                continue
            except Exception:
                log.exception("the model cache could not be refreshed")

    async def _fetch(self, ref: str) -> Loaded:
        model_id = await asyncio.to_thread(self._resolve, ref)
        if model := self._models.get(model_id):
            return model
        if model_id not in self._loading:
            loading = asyncio.ensure_future(asyncio.to_thread(self._load, model_id))
            loading.add_done_callback(partial(self._loading.pop, model_id))
            self._loading[model_id] = loading
        return await asyncio.shield(self._loading[model_id])

    def _resolve(self, ref: str) -> str:
        with self._lock, self._db.read() as connection:
            model_id: str = registry.find(connection, ref).id
            self._ids[ref] = model_id
        return model_id

    def _load(self, model_id: str) -> Loaded:
        identity, pipeline, size = load_pipeline(self._db, model_id)
        model = Loaded(identity, pipeline, size, _rehearse(pipeline), time.monotonic())
        _LOADS.inc()
        with self._lock:
            with self._db.read() as connection:
                registry.find(connection, model_id)
            kept, room = {model_id: model}, self._capacity - size
            for other in sorted(self._models.values(), key=lambda m: m.last_used, reverse=True):
                if (room := room - other.size) >= 0:
                    kept[other.identity["id"]] = other
            evicted = self._models.keys() - kept.keys()
            self._ids = {ref: id for ref, id in self._ids.items() if id not in evicted}
            _EVICTIONS.inc(len(evicted))
            self._keep(kept)
        return model

    def _keep(self, models: dict[str, Loaded]) -> None:
        self._models = models
        _MODELS.set(len(models))
        _BYTES.set(sum(model.size for model in models.values()))
