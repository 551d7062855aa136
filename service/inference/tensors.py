"""The Open Inference Protocol's tensors, as JSON or in its binary extension."""

import math
import struct
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import orjson
import polars as pl
from pydantic import BaseModel, Field

from algorithms.core.arrays import Array, Json
from service.datasets.cells import simplified
from service.errors import Invalid

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip

#: Binary numbers stay in an array.
Values: TypeAlias = list[Any] | Array

_OF_KIND: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}
#: In binary form, each element of BYTES follows its length.
_LENGTH = struct.Struct("<I")


class Tensor(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=2)
    datatype: Datatype
    parameters: Json | None = None
    data: list[Any] | None = Field(None, description="Flat or nested; absent in binary form.")

    def option(self, name: str) -> Any:
        return (self.parameters or {}).get(name)

    def fault(self, text: str) -> Invalid:
        return Invalid(f"The input {self.name[:200]!r} {text}.")


def listed(values: Values) -> list[Any]:
    return values if isinstance(values, list) else list(values.tolist())


def take_values(tensor: Tensor, binary: memoryview) -> tuple[Values, memoryview]:
    """A tensor's elements in row-major order, and what it leaves of the binary data."""
    values: Values
    size = tensor.option("binary_data_size")
    if size is None:
        values = _from_json(tensor)
    elif type(size) is not int or not 0 <= size <= len(binary):
        raise tensor.fault(
            f"has a binary_data_size that is not within the {len(binary)} bytes left"
        )
    else:
        part, binary = binary[:size], binary[size:]
        values = _texts(tensor, part) if tensor.datatype == "BYTES" else _numbers(tensor, part)
    if len(values) != math.prod(tensor.shape):
        raise tensor.fault(f"has the shape {tensor.shape}, but {len(values)} elements")
    if tensor.option("content_type") == "pd_json":  # MLServer's form for text with gaps
        try:
            values = list(map(orjson.loads, listed(values)))
        except orjson.JSONDecodeError:
            raise tensor.fault("is marked pd_json, but holds an element that is not JSON") from None
    return values, binary


def _from_json(tensor: Tensor) -> list[Any]:
    if (data := tensor.data) is None:
        raise tensor.fault("has neither 'data' nor a 'binary_data_size'")
    if not (data and isinstance(data[0], list)):
        return data
    if any(not isinstance(row, list) or [len(row)] != (tensor.shape[1:] or [1]) for row in data):
        raise tensor.fault(f"has nested data that does not match its shape, {tensor.shape}")
    return [value for row in data for value in row]


def _numbers(tensor: Tensor, binary: memoryview) -> Array:
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(binary) != math.prod(tensor.shape) * dtype.itemsize:
        raise tensor.fault(f"has the shape {tensor.shape}, but {len(binary)} bytes of {dtype}")
    numbers = np.frombuffer(binary, dtype)
    return simplified(pl.Series(numbers)).to_numpy() if tensor.datatype == "FP32" else numbers


def _texts(tensor: Tensor, binary: memoryview) -> list[Any]:
    texts: list[Any] = []
    content, length_at, stop = bytes(binary), _LENGTH.unpack_from, 0
    size, skip = len(content), _LENGTH.size
    try:
        while (start := stop + skip) <= size and (
            end := start + length_at(content, stop)[0]
        ) <= size:
            texts.append(content[start:end].decode())
            stop = end
    except UnicodeDecodeError:
        raise tensor.fault(f"is not UTF-8 in its element {len(texts) + 1}") from None
    if stop < size:
        raise tensor.fault(f"ends inside its element {len(texts) + 1}")
    return texts


def as_array(values: Any) -> Array:
    """Labels or numbers, in the array whose type the protocol will give them."""
    if len(values) and isinstance(values[0], str):
        return np.array(values, object)
    return np.ascontiguousarray(values)


def datatype_of(array: Array) -> Datatype:
    return _OF_KIND[array.dtype.kind]


def output(name: str, array: Array, binary: bool) -> tuple[Json, bytes]:
    """An output's JSON, and the bytes that follow the JSON if it is sent in binary form."""
    tensor: Json = {"name": name, "shape": array.shape, "datatype": datatype_of(array)}
    textual = array.dtype == object
    if not binary:
        tensor["parameters"] = {"content_type": "str"} if textual else {}
        return tensor | {"data": array.tolist() if textual else array.reshape(-1)}, b""
    if textual:
        encoded = (text.encode() for text in array)
        content = b"".join(_LENGTH.pack(len(text)) + text for text in encoded)
    else:
        content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(content)}}, content
