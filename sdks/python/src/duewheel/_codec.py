"""A user's own transformation of the values that duewheel stores, such as encryption."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Protocol

from ._errors import CodecError
from ._json import encode, with_job_id

Kind = Literal["payload", "result", "checkpoint", "callback"]

UNREPEATABLE = (
    "the codec gives another value each time, so a repeat of this call would count as a change, and run the job again."
    " Derive its nonce from the value, or give a command_id, or use create"
)


class Codec(Protocol):
    """Turns JSON values into other JSON values, and back. Neither method is called for None."""

    def encode(self, value: Any, job_id: str, kind: Kind) -> object: ...

    def decode(self, value: Any, job_id: str, kind: Kind) -> object: ...


def encoded(codec: Codec | None, value: object, job_id: str, kind: Kind) -> Any:
    if codec is None or value is None:
        return value
    plain = json.loads(encode(value))
    try:
        if (stored := codec.encode(plain, job_id, kind)) is None:
            raise ValueError("it returned nothing")
        return json.loads(encode(stored))
    except Exception as error:
        raise CodecError("encode", job_id, kind, error) from error


def decoded(codec: Codec | None, value: object, job_id: str, kind: Kind) -> Any:
    if codec is None or value is None:
        return value
    try:
        return codec.decode(value, job_id, kind)
    except Exception as error:
        raise CodecError("decode", job_id, kind, error) from error


class CommandEncoder:
    def __init__(self, codec: Codec | None) -> None:
        self._codec = codec
        self._is_known_to_repeat = False

    def encode(self, given: Mapping[str, Any], *, may_be_repeated: bool = True) -> dict[str, Any]:
        """Gives the command its encoded payload, and its job id if it has none."""
        command = with_job_id(given)
        op, payload, job_id = command.get("op", "upsert"), command.get("payload"), str(command.get("job_id"))
        if self._codec is None:
            return command
        if op == "callback":
            # A server would put True in place of no value, and the codec would not know it.
            value = True if payload is None else payload
            return {**command, "payload": encoded(self._codec, value, job_id, "callback")}
        # No worker reads a delayed message, so nothing would decode it.
        if payload is None or command.get("target") is not None:
            return command
        command["payload"] = encoded(self._codec, payload, job_id, "payload")
        is_harmless = op != "upsert" or any(given.get(name) for name in ("command_id", "cron", "every", "rrule"))
        if may_be_repeated and given.get("job_id") and not is_harmless and not self._is_known_to_repeat:
            if encoded(self._codec, payload, job_id, "payload") != command["payload"]:
                raise ValueError(UNREPEATABLE)
            self._is_known_to_repeat = True
        return command


def decoded_execution(codec: Codec | None, execution: Mapping[str, Any]) -> dict[str, Any]:
    kinds: tuple[Kind, ...] = ("payload", "checkpoint", "callback")
    values: dict[str, Any] = {kind: decoded(codec, execution.get(kind), execution["job_id"], kind) for kind in kinds}
    results = {job_id: decoded(codec, each, job_id, "result") for job_id, each in execution.get("results", {}).items()}
    return {**values, "results": results}
