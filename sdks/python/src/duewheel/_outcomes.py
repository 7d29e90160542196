"""How a handler's ending is spelled in a report."""

import traceback
from typing import Any

from ._codec import Codec, CommandEncoder, encoded
from ._errors import CodecError, InvalidPayload, PermanentError, RetryAfter, Snooze, WaitForCallback
from ._job import TEXT_LENGTH_MAX, Job
from ._json import encode

Report = dict[str, Any]

# These keep a request under what a server takes. The server's own limits are lower.
RESULT_BYTES_MAX = 1 << 17
FOLLOW_UPS_BYTES_MAX = 1 << 20

HANDED_BACK: Report = {"event": "attempt.snoozed", "delay_ms": 0, "handed_back": True}


def success(job: Job[Any], result: object, codec: Codec | None) -> Report:
    if isinstance(result, Exception):
        return failure(result)
    follow_ups = [CommandEncoder(codec).encode(each, may_be_repeated=False) for each in job.follow_ups]
    if (size := len(encode(follow_ups))) > FOLLOW_UPS_BYTES_MAX:
        error = f"the follow-ups take {size} bytes"
        return {"event": "attempt.failed", "code": "invalid_follow_up", "error": error, "retry": False}
    outcome = {"event": "attempt.succeeded", "follow_ups": follow_ups or None}
    try:
        result = encoded(codec, result, job.job_id, "result")
        if (size := len(encode(result))) > RESULT_BYTES_MAX:
            raise ValueError(f"it takes {size} bytes")
    except Exception as error:
        # The work is done, so a result that cannot be sent must not fail the attempt.
        job.log("the result was dropped:", error)
        return {**outcome, "result_dropped": True}
    return {**outcome, "result": result}


def failure(error: BaseException) -> Report:
    if isinstance(error, WaitForCallback):
        return {"event": "attempt.snoozed", "delay_ms": round(error.timeout * 1000), "callback": True}
    wait: Report = {}
    if isinstance(error, Snooze | RetryAfter):
        wait = {"delay_ms": round(error.delay * 1000), "hold_key": error.hold_key}
    if isinstance(error, Snooze):
        return {"event": "attempt.snoozed", **wait}
    is_permanent = isinstance(error, PermanentError)
    code = error.code if isinstance(error, CodecError) else "permanent_error" if is_permanent else "handler_error"
    return {
        "event": "attempt.failed",
        "code": "invalid_payload" if isinstance(error, InvalidPayload) else code,
        "error": f"{type(error).__name__}: {error}"[:TEXT_LENGTH_MAX],
        # A traceback ends with the place of the error, and the server keeps only the start of a long one.
        "stack": "".join(traceback.format_exception(error))[-4000:],
        "retry": not is_permanent,
        **wait,
    }


def timed_out(timeout_ms: int) -> Report:
    return {"event": "attempt.failed", "code": "timeout", "error": f"the attempt took longer than {timeout_ms}ms"}
