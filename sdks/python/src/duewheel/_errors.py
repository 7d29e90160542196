from collections.abc import Mapping
from datetime import timedelta
from typing import Any


class DuewheelError(Exception):
    """The base of all that a client raises."""


class Refusal(DuewheelError):
    """A server's final "no". Its `code`, such as "invalid_field", stays the same across releases."""

    def __init__(self, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(code, detail, field)
        self.code, self.detail, self.field = code, detail, field

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class NotFound(Refusal):
    """There is no such job."""


class Conflict(Refusal):
    """The job's state does not allow the command."""


def refusal_of(problem: Mapping[str, Any]) -> Refusal:
    kind = {"not_found": NotFound, "conflict": Conflict}.get(problem["code"], Refusal)
    return kind(problem["code"], problem.get("detail", ""), problem.get("field"))


class Unavailable(DuewheelError):
    """No server answered in time. A command may still take effect."""


class JobFailed(DuewheelError):
    """The job failed or was cancelled. `job` is as `Client.get` returns it."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.job = job

    def __repr__(self) -> str:
        return f"JobFailed({str(self)!r})"

    def __str__(self) -> str:
        reason = self.job["history"] and self.job["history"][-1]["error"] or self.job["end_code"]
        return f"the job {self.job['job_id']!r} is {self.job['status']}" + (f": {reason}" if reason else "")


class ResultDropped(DuewheelError):
    """The job succeeded, but its result was too large to keep, or was not JSON."""


class CodecError(DuewheelError):
    """A codec has raised. `code` is "encode_failed" or "decode_failed"."""

    def __init__(self, direction: str, job_id: str, kind: str, cause: Exception) -> None:
        super().__init__(f"the codec could not {direction} the {kind} of the job {job_id!r}: {cause!r}")
        self.code = f"{direction}_failed"


class PermanentError(Exception):
    """Raise it in a handler to fail the run at once, with no more attempts."""


class InvalidPayload(PermanentError):
    pass


class RetryAfter(Exception):
    """Raise it to fail the attempt, and to try again after `delay`. With `hold_key`, the job's whole key waits."""

    def __init__(self, message: str, delay: timedelta | float, *, hold_key: bool = True) -> None:
        super().__init__(message)
        self.delay, self.hold_key = seconds(delay), hold_key


class Snooze(Exception):
    """Raise it to run again after `delay`. That is no failure, and uses up no attempt."""

    def __init__(self, delay: timedelta | float, *, hold_key: bool = False) -> None:
        super().__init__(delay)
        self.delay, self.hold_key = seconds(delay), hold_key


class WaitForCallback(Exception):
    """Raise it to be called again with `job.callback`. If none comes within `timeout`, the attempt fails."""

    def __init__(self, timeout: timedelta | float) -> None:
        super().__init__(timeout)
        self.timeout = seconds(timeout)


class Cancelled(BaseException):
    """A job's methods raise it once the attempt is over. As with asyncio's, `except Exception` lets it through."""


def seconds(duration: timedelta | float) -> float:
    try:
        return max(duration.total_seconds() if isinstance(duration, timedelta) else float(duration), 0)
    except ValueError:
        raise TypeError(f"expected a timedelta or a number of seconds, got {duration!r}") from None
