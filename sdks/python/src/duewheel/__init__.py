"""Schedule and run duewheel's jobs over HTTP."""

from ._client import Applied, Client
from ._codec import Codec
from ._errors import (
    Cancelled,
    CodecError,
    Conflict,
    DuewheelError,
    JobFailed,
    NotFound,
    PermanentError,
    Refusal,
    ResultDropped,
    RetryAfter,
    Snooze,
    Unavailable,
    WaitForCallback,
)
from ._job import Job
from ._record import Record, record
from ._trace import trace
from ._worker import Worker

__all__ = [
    "Applied",
    "Cancelled",
    "Client",
    "Codec",
    "CodecError",
    "Conflict",
    "DuewheelError",
    "Job",
    "JobFailed",
    "NotFound",
    "PermanentError",
    "Record",
    "Refusal",
    "ResultDropped",
    "RetryAfter",
    "Snooze",
    "Unavailable",
    "WaitForCallback",
    "Worker",
    "record",
    "trace",
]
