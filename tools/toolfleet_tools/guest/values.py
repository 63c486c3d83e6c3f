"""A Python tool's result as JSON."""

from __future__ import annotations

import json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def encode(value: object) -> bytes:
    """Raises `TypeError`, `ValueError` or `RecursionError` for what has no JSON form."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert)
    except (TypeError, ValueError):
        # `default` sees neither floats nor keys. Walking the value does, but is many times slower.
        text = json.dumps(_plain(value, "result"), ensure_ascii=False, separators=(",", ":"))
    return text.encode()


def _plain(value: Any, path: str) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if abs(value) <= sys.float_info.max else None
    if isinstance(value, dict):
        return {_plain(key, path): _plain(item, f"{path}[{key!r}]") for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, f"{path}[{index}]") for index, item in enumerate(value)]
    return _plain(_convert(value, path), path)


def _convert(value: Any, path: str = "") -> Any:
    if _is(value, "pandas", "NaT") or _is(value, "pandas", "NA"):
        return None
    if _is_a(value, "datetime", "date", "time"):
        return value.isoformat()
    if _is_a(value, "decimal", "Decimal") or _is_a(value, "uuid", "UUID") or _is_a(value, "pathlib", "PurePath"):
        return str(value)
    if _is_a(value, "numpy", "generic", "ndarray"):
        return _from_numpy(value)
    if _is_a(value, "enum", "Enum"):
        return value.value
    if _is_a(value, "pydantic", "BaseModel"):
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    raise TypeError(f"{path} is of type {type(value).__name__}")


def _from_numpy(value: Any) -> Any:
    if value.dtype.kind != "M":
        return value.tolist()
    # `tolist` would make a time in nanoseconds into a number.
    return list(value) if value.ndim else None if str(value) == "NaT" else str(value)


def _is(value: object, module: str, name: str) -> bool:
    return module in sys.modules and value is getattr(sys.modules[module], name, None)


def _is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, without paying to import a module that the tool has not."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))
