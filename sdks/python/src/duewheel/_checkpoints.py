"""A run's one checkpoint: the handler's value, or once there are steps, {"$steps": {name: result}, "value": value}."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._errors import PermanentError
from ._json import encode

STEPS = "$steps"


def _is_wrapped(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get(STEPS), dict)


def _copy(value: object) -> Any:
    try:
        return json.loads(encode(value))
    except (TypeError, ValueError) as error:
        raise PermanentError(f"a checkpoint or a step's result must be JSON: {error}") from error


class Checkpoints:
    def __init__(self, given: Any, send: Callable[[object], None] = lambda _: None) -> None:
        """`send` returns once Kafka has the checkpoint."""
        self._send = send
        self._saved: dict[str, Any] = given if _is_wrapped(given) else {STEPS: {}, "value": given}
        self._used_names: set[str] = set()
        self._lock = threading.RLock()

    @property
    def value(self) -> Any:
        return _copy(self._saved.get("value"))

    def save_value(self, value: object) -> None:
        with self._lock:
            self._save({**self._saved, "value": _copy(value)})

    @contextmanager
    def begin_step(self, name: str) -> Iterator[bool]:
        """Yields whether the step is still to be done. A step that raises may be tried again."""
        # A loop that reuses a name would silently do its work only once.
        if name in self._used_names:
            raise PermanentError(f"the step {name!r} was called twice: give each its own name")
        self._used_names.add(name)
        try:
            yield name not in self._saved[STEPS]
        except BaseException:
            self._used_names.discard(name)
            raise

    def save_step(self, name: str, result: object) -> None:
        with self._lock:
            self._save({**self._saved, STEPS: {**self._saved[STEPS], name: _copy(result)}})

    def result_of(self, name: str) -> Any:
        return _copy(self._saved[STEPS][name])

    def _save(self, saved: dict[str, Any]) -> None:
        value = saved.get("value")
        # In a report, a bare null would mean no checkpoint.
        self._send(saved if saved[STEPS] or value is None or _is_wrapped(value) else value)
        self._saved = saved
