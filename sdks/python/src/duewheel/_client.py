import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import quote

from ._api import RETRY_DELAY, Api
from ._codec import Codec, CommandEncoder, decoded
from ._errors import JobFailed, NotFound, Refusal, ResultDropped, Unavailable, refusal_of, seconds
from ._json import encode

Answer = TypeVar("Answer")

TRY_TIMEOUT = 15.0


@dataclass(frozen=True)
class Applied:
    """What became of a command. `outcome` is "created", "changed" or "unchanged", or from `batch` also "rejected"."""

    job_id: str
    outcome: str
    version: int | None = None
    refusal: Refusal | None = None


class Client:
    """Sends commands and reads jobs. Threads can share it.

    A command's fields are those of the protocol, and can be datetimes and timedeltas. Each call tries for `timeout`
    seconds, and no command is applied twice. `url` and `token` default to DUEWHEEL_URL and DUEWHEEL_TOKEN.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        timeout: float = 30,
        *,
        codec: Codec | None = None,
    ) -> None:
        self._codec, self._encoder = codec, CommandEncoder(codec)
        self._api = Api(url, token)
        self._timeout = timeout

    def schedule(self, type: str, payload: object = None, **fields: Any) -> Applied:
        """Creates or replaces a job."""
        return self._apply("upsert", type=type, payload=payload, **fields)

    def create(self, type: str, payload: object = None, **fields: Any) -> Applied:
        """Raises Conflict if a different job has that id."""
        return self._apply("create", type=type, payload=payload, **fields)

    def debounce(self, type: str, payload: object = None, *, job_id: str, **fields: Any) -> Applied:
        """Runs the job once, after a burst of such calls."""
        return self._apply("debounce", type=type, payload=payload, job_id=job_id, **fields)

    def update(self, job_id: str, **changes: Any) -> Applied:
        """Changes only the fields that are given. None resets a field."""
        return self._apply("update", job_id=job_id, **changes)

    def cancel(self, job_id: str, **fields: Any) -> Applied:
        """Keeps a pending run from starting, and aborts a running one."""
        return self._apply("cancel", job_id=job_id, **fields)

    def delete(self, job_id: str, **fields: Any) -> Applied:
        """Cancels the job and forgets it."""
        return self._apply("delete", job_id=job_id, **fields)

    def pause(self, job_id: str, **fields: Any) -> Applied:
        """Holds the job's coming runs and retries."""
        return self._apply("pause", job_id=job_id, **fields)

    def resume(self, job_id: str, **fields: Any) -> Applied:
        """Undoes `pause`."""
        return self._apply("resume", job_id=job_id, **fields)

    def trigger(self, job_id: str, **fields: Any) -> Applied:
        """Runs the job now."""
        return self._apply("trigger", job_id=job_id, **fields)

    def retry(self, job_id: str, **fields: Any) -> Applied:
        """Gives a failed or cancelled run fresh attempts."""
        return self._apply("retry", job_id=job_id, **fields)

    def dismiss(self, job_id: str, **fields: Any) -> Applied:
        """Drops a failed run."""
        return self._apply("dismiss", job_id=job_id, **fields)

    def callback(self, job_id: str, value: object = None, **fields: Any) -> Applied:
        """Gives a value to a run that waits for a callback, or will."""
        return self._apply("callback", job_id=job_id, payload=value, **fields)

    def backfill(self, job_id: str, start: object, end: object, **fields: Any) -> Applied:
        """Runs a recurring job's past occurrences."""
        return self._apply("backfill", job_id=job_id, **{"from": start, "to": end}, **fields)

    def batch(self, commands: Iterable[Mapping[str, Any]]) -> list[Applied]:
        """Applies up to 10,000 commands of any kind. Each succeeds or is refused by itself."""
        whole = [self._encoder.encode(each) for each in commands]
        whole = [{**each, "command_id": each.get("command_id") or str(uuid.uuid4())} for each in whole]
        results: dict[int, Applied] = {}

        def send_rest(timeout: float) -> None:
            rest = [index for index in range(len(whole)) if index not in results]
            answers = self._api.call("/batch", encode([whole[index] for index in rest]), timeout)["results"]
            unknown = None
            for index, answer in zip(rest, answers, strict=True):
                if answer["outcome"] in ("accepted", "unavailable"):
                    unknown = answer.get("detail", "Kafka has the command, but no server applied it")
                    continue
                refusal = refusal_of(answer) if answer["outcome"] == "rejected" else None
                results[index] = Applied(answer["job_id"], answer["outcome"], answer.get("version"), refusal)
            if unknown:
                raise Unavailable(unknown)

        self._retrying(send_rest)
        return [results[index] for index in range(len(whole))]

    def get(self, job_id: str) -> dict[str, Any] | None:
        """Returns the job as the HTTP API shows it, or None if there is none."""
        try:
            job = self._read(job_id)
        except NotFound:
            return None
        if job["target"] is None:
            job["payload"] = decoded(self._codec, job["payload"], job_id, "payload")
        job["checkpoint"] = decoded(self._codec, job["checkpoint"], job_id, "checkpoint")
        for attempt in job["history"]:
            attempt["result"] = decoded(self._codec, attempt["result"], job_id, "result")
        return job

    def result(self, job_id: str, timeout: timedelta | float | None = None) -> Any:
        """Waits until the job has ended, and returns what its handler returned.

        Raises JobFailed, ResultDropped, NotFound, or TimeoutError after `timeout`.
        """
        started_at, delay = time.monotonic(), 0.02
        while (job := self._read(job_id))["status"] not in ("SUCCEEDED", "FAILED", "CANCELLED"):
            if timeout is not None and time.monotonic() - started_at >= seconds(timeout):
                raise TimeoutError(f"the job {job_id!r} is still {job['status']}")
            time.sleep(delay)
            delay = min(delay * 1.5, 1)
        if job["status"] != "SUCCEEDED":
            raise JobFailed(job)
        last = job["history"][-1] if job["history"] else {}
        if last.get("result_dropped"):
            raise ResultDropped(f"the job {job_id!r} succeeded, but its result was too large, or was not JSON")
        return decoded(self._codec, last.get("result"), job_id, "result")

    def _read(self, job_id: str) -> dict[str, Any]:
        path = f"/job?job_id={quote(job_id, safe='')}"
        return dict(self._retrying(lambda timeout: self._api.call(path, None, timeout)))

    def _apply(self, op: str, /, **fields: Any) -> Applied:
        [applied] = self.batch([{**fields, "op": op}])
        if applied.refusal:
            raise applied.refusal
        return applied

    def _retrying(self, call: Callable[[float], Answer]) -> Answer:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return call(min(max(deadline - time.monotonic(), RETRY_DELAY), TRY_TIMEOUT))
            except Unavailable:
                if time.monotonic() + RETRY_DELAY >= deadline:
                    raise
                time.sleep(RETRY_DELAY)
