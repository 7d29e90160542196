import dataclasses
import json
import uuid
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo


def encode(value: object) -> bytes:
    text = json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    # Half of a surrogate pair has no UTF-8, and this spells it as JSON does.
    return text.encode(errors="backslashreplace")


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds() * 1000)}ms"
    if isinstance(value, uuid.UUID | Decimal | ZoneInfo):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def with_job_id(command: Mapping[str, Any]) -> dict[str, Any]:
    """A new job gets its id here, so that a command which is sent twice makes one job."""
    if command.get("job_id") is not None or command.get("op", "upsert") not in ("upsert", "create"):
        return dict(command)
    key = command.get("key")
    return {**command, "job_id": ("" if key is None else f"{{{key}}}") + str(uuid.uuid4())}
