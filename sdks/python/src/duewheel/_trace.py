from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

current_trace: ContextVar[Mapping[str, str]] = ContextVar("duewheel_trace", default=MappingProxyType({}))


@contextmanager
def trace(headers: Mapping[str, str]) -> Iterator[None]:
    """Commands that are sent inside carry the W3C headers `traceparent` and `tracestate` from `headers`.

    A handler runs inside the trace of the command that made its job.
    """
    token = current_trace.set({name: headers[name] for name in ("traceparent", "tracestate") if name in headers})
    try:
        yield
    finally:
        current_trace.reset(token)
