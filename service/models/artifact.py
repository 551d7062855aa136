"""A model as one safetensors file: its arrays, and a JSON manifest in the file's metadata.

The manifest holds `format_version`, `task`, `report`, `pipeline` (its saved state, with null in
place of each array) and `arrays` (the path in `pipeline` of each tensor). Beside it, `checksum` is
the CRC-32 of the manifest and of the tensors in the order of their names. Nothing is ever executed.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError

from algorithms.core.arrays import Array, Json
from algorithms.core.saved import DamagedState, Saved, require
from service.errors import Invalid
from service.models.documents import Report
from service.pipelines.base import Pipeline
from service.pipelines.kinds import PIPELINES

FORMAT_VERSION = 1
MEDIA_TYPE = "application/octet-stream"

_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Artifact:
    pipeline: Pipeline
    report: Report


def _without_arrays(state: Any, path: _Path, arrays: dict[_Path, Array]) -> Any:
    if isinstance(state, np.ndarray):
        arrays[path] = np.require(state, requirements="C")
        return None
    if isinstance(state, dict):
        return {key: _without_arrays(part, (*path, key), arrays) for key, part in state.items()}
    if isinstance(state, list | tuple) and not (state and isinstance(state[0], str)):
        return [_without_arrays(part, (*path, key), arrays) for key, part in enumerate(state)]
    return state


def _checksum(manifest: str, tensors: Mapping[str, Array]) -> str:
    total = zlib.crc32(manifest.encode())
    for name in sorted(tensors):
        total = zlib.crc32(f"{name}{tensors[name].dtype}{tensors[name].shape}".encode(), total)
        total = zlib.crc32(tensors[name].reshape(-1).data, total)
    return f"{total:08x}"


def pack(manifest: Json, tensors: dict[str, Array]) -> bytes:
    text = orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return safetensors.numpy.save(tensors, {"tenfold": text, "checksum": _checksum(text, tensors)})


def unpack(content: bytes) -> tuple[Json, dict[str, Array]]:
    try:
        tensors = safetensors.numpy.load(content)
        header = orjson.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedState(f"it is not a whole safetensors file of numbers ({error})") from None
    metadata = header.get("__metadata__") or {}
    require("tenfold" in metadata, "it has no Tenfold manifest")
    whole = metadata.get("checksum") == _checksum(metadata["tenfold"], tensors)
    require(whole, "its checksum does not match its content")
    return orjson.loads(metadata["tenfold"]), tensors


def write(artifact: Artifact) -> bytes:
    arrays: dict[_Path, Array] = {}
    state = _without_arrays(artifact.pipeline.save(), (), arrays)
    names = {".".join(map(str, path)): path for path in arrays}
    manifest = {
        "format_version": FORMAT_VERSION,
        "task": artifact.pipeline.estimator.task,
        "report": artifact.report.model_dump(),
        "pipeline": state,
        "arrays": names,
    }
    return pack(manifest, {name: arrays[path] for name, path in names.items()})


def read(content: bytes) -> Artifact:
    """The model in a file; `Invalid` says why if there is none."""
    try:
        return _read(content)
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    except DamagedState as error:
        raise _damaged(str(error)) from None
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise _damaged(f"its manifest does not hold together ({error!r:.200})") from None


def read_foreign(content: bytes) -> Artifact:
    """`read`, for a file from elsewhere: the model must also be seen to work."""
    found = read(content)
    try:
        found.pipeline.describe()
        found.pipeline.reply(**found.pipeline.example(), explain=True)
    except (Invalid, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise _damaged(f"its parts do not work together ({error!r:.200})") from None
    return found


def _damaged(cause: str) -> Invalid:
    return Invalid(f"The model file cannot be used: {cause}. Download it again from its source.")


def _read(content: bytes) -> Artifact:
    fields, tensors = unpack(content)
    manifest = Saved(fields)
    if (version := manifest.integer("format_version", 1)) > FORMAT_VERSION:
        raise Invalid(
            f"The model file has format version {version}, and this Tenfold reads up to "
            f"{FORMAT_VERSION}. Upgrade Tenfold."
        )
    for name, (*parents, last) in manifest.value("arrays", dict).items():
        holder = fields["pipeline"]
        for key in parents:
            holder = holder[key]
        holder[last] = tensors[name]
    pipeline = PIPELINES[fields["task"]].restore(manifest.part("pipeline"))
    require(pipeline.estimator.task == fields["task"], "the estimator is for another task")
    return Artifact(pipeline, Report.model_validate(fields["report"]))
