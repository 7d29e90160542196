import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from ._api import RETRY_DELAY, Api
from ._checkpoints import Checkpoints
from ._codec import Codec, decoded_execution, encoded
from ._errors import DuewheelError, PermanentError, Refusal, Unavailable
from ._job import EPOCH, Job, PartialResults
from ._json import encode
from ._outbox import ANSWER_TIMEOUT, OutageLog, Outbox, logger
from ._outcomes import HANDED_BACK, Report, timed_out

CLAIM_COUNT_MAX = 1000
CLAIM_WAIT = 20
# If a claim and its answer were on their way for longer, the runs may have been cancelled since.
TRAVEL_MAX = 0.25
CHECK_INTERVAL = 0.25
FLUSH_TIMEOUT = 4.0
JOB_FIELDS = "payload job_id type attempt max_attempts headers results_omitted failed_dependencies children"

Launch = Callable[[Job[Any], Callable[[Report], None]], Callable[[], object]]
"""Starts a handler, which calls back once with its outcome. Returns what interrupts that handler."""


@dataclass(eq=False)
class Attempt:
    execution: dict[str, Any]
    job: Job[Any]
    interrupt: Callable[[], object] = lambda: None
    started_at: float = field(default_factory=time.monotonic)
    timed_from: float = field(default_factory=time.monotonic)
    beaten_at: float = field(default_factory=time.monotonic)
    reported: tuple[float | None, str] = (None, "")


class Runner:
    """Claims one type's jobs, and keeps their leases. It has threads of its own, so no handler can hold it up."""

    def __init__(self, api: Api, worker: str, type: str, slots: int, launch: Launch, codec: Codec | None) -> None:
        self._codec = codec
        self._api, self._worker, self._type, self._launch = api, worker, type, launch
        self._path = f"/work/{quote(type, safe='')}"
        self._outbox = Outbox(api, f"{self._path}/reports", self._abort)
        self._changed = threading.Condition()
        self._free_slots = slots
        self._running: dict[str, Attempt] = {}
        self._is_closed = False
        self.refusal: Refusal | None = None

    def run(self, stopping: threading.Event, drain_timeout: float) -> None:
        """Returns once `stopping` is set and the drain is over. Sets `stopping` itself if a server refuses it."""
        claiming = threading.Thread(target=self._claim_all, args=[stopping], name="duewheel-claims", daemon=True)
        claiming.start()
        self._outbox.start()
        while not stopping.wait(CHECK_INTERVAL):
            self._check_running()
        deadline = time.monotonic() + drain_timeout
        self._end_claim(claiming)
        with self._changed:
            while self._running and time.monotonic() < deadline:
                self._changed.wait(min(CHECK_INTERVAL, deadline - time.monotonic()))
                self._check_running()
            self._is_closed = True
            for attempt in list(self._running.values()):
                self._end(attempt, HANDED_BACK, interrupts=True)
        self._outbox.close(FLUSH_TIMEOUT)

    def _claim_all(self, stopping: threading.Event) -> None:
        outage = OutageLog(f"claiming jobs of the type {self._type}")
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._free_slots > 0 or stopping.is_set())
            if stopping.is_set():
                return
            try:
                for execution in self._claim(min(self._free_slots, CLAIM_COUNT_MAX), CLAIM_WAIT + ANSWER_TIMEOUT):
                    self._start(execution)
                outage.clear()
            except Unavailable as error:
                outage.report(error)
                stopping.wait(RETRY_DELAY)
            except Refusal as refusal:
                self.refusal = refusal
                stopping.set()

    def _claim(self, count: int, timeout: float) -> list[dict[str, Any]]:
        body = encode({"worker": self._worker, "max": count, "wait": f"{CLAIM_WAIT}s"})
        asked_at = time.monotonic()
        answer = self._api.call(f"{self._path}/claim", body, timeout)
        executions = list(answer["executions"])
        is_late = time.monotonic() - asked_at - answer["waited_ms"] / 1000 > TRAVEL_MAX
        return self._still_wanted(executions) if is_late and executions else executions

    def _still_wanted(self, executions: list[dict[str, Any]]) -> list[dict[str, Any]]:
        reports = b",".join(self._encode(execution, {"event": "attempt.heartbeat"}) for execution in executions)
        unwanted = self._api.call(f"{self._path}/reports", b'{"reports":[%b]}' % reports, ANSWER_TIMEOUT)["abort"]
        return [execution for execution in executions if execution["token"] not in unwanted]

    def _end_claim(self, claiming: threading.Thread) -> None:
        """A claim for nothing has the waiting claim answered. That one can overtake it, so it is sent a few times."""
        with self._changed:
            self._changed.notify_all()
        for _ in range(4):
            with suppress(DuewheelError):
                self._claim(0, CHECK_INTERVAL)
            claiming.join(CHECK_INTERVAL)
            if not claiming.is_alive():
                return

    def _start(self, execution: dict[str, Any]) -> None:
        fields = {name: execution[name] for name in JOB_FIELDS.split() if name in execution}
        job: Job[Any] = Job(scheduled_time=EPOCH + timedelta(milliseconds=execution["scheduled_time"]), **fields)
        attempt = Attempt(execution, job)
        job.take_inputs = lambda: self._take_inputs(attempt)

        def finish(outcome: Report) -> None:
            with self._changed:
                self._end(attempt, outcome, interrupts=False)
                self._free_slots += 1
                self._changed.notify_all()

        with self._changed:
            if self._is_closed or execution["token"] in self._running:
                return
            self._free_slots -= 1
            self._running[execution["token"]] = attempt
            attempt.interrupt = self._launch(job, finish)

    def _take_inputs(self, attempt: Attempt) -> None:
        job, inputs = attempt.job, decoded_execution(self._codec, attempt.execution)
        job.checkpoints = Checkpoints(inputs["checkpoint"], lambda value: self._save_checkpoint(attempt, value))
        job.payload, job.last_checkpoint, job.callback = inputs["payload"], job.checkpoints.value, inputs["callback"]
        results = inputs["results"]
        job.results = PartialResults(results, job.results_omitted) if job.results_omitted else results

    def _save_checkpoint(self, attempt: Attempt, checkpoint: object) -> None:
        """A handler does not time out for waiting on a server."""
        checkpoint = encoded(self._codec, checkpoint, attempt.job.job_id, "checkpoint")
        attempt.timed_from = math.inf
        try:
            self._send_checkpoint(attempt, checkpoint)
        finally:
            attempt.timed_from = time.monotonic()

    def _send_checkpoint(self, attempt: Attempt, checkpoint: object) -> None:
        """It has a request of its own, so that the server can refuse it without holding up other reports."""
        duration_ms = round((time.monotonic() - attempt.started_at) * 1000)
        fields = {"event": "attempt.heartbeat", "checkpoint": checkpoint, "duration_ms": duration_ms}
        report = self._encode(attempt.execution, fields)
        while True:
            attempt.job.sleep(0)
            try:
                answer = self._api.call(f"{self._path}/reports", b'{"reports":[%b]}' % report, ANSWER_TIMEOUT)
            except Unavailable:
                attempt.job.sleep(RETRY_DELAY)
            except Refusal as refusal:
                if refusal.code == "too_large":
                    raise PermanentError(refusal.detail) from refusal
                raise
            else:
                for token in answer["abort"]:
                    self._abort(token)
                return attempt.job.sleep(0)

    def _abort(self, token: str) -> None:
        with self._changed:
            if attempt := self._running.get(token):
                self._end(attempt, None, interrupts=True)

    def _end(self, attempt: Attempt, outcome: Report | None, *, interrupts: bool) -> None:
        """Takes an attempt's first ending, and ignores any later one. An attempt that was aborted has no outcome."""
        if self._running.get(attempt.execution["token"]) is not attempt:
            return
        del self._running[attempt.execution["token"]]
        if outcome:
            duration_ms = round((time.monotonic() - attempt.started_at) * 1000)
            self._report(attempt, {**outcome, "duration_ms": duration_ms, "logs": attempt.job.logs})
            # An error's text can quote a payload, so that goes only to the job's history.
            if outcome["event"] == "attempt.failed":
                logger.warning("an attempt of the job %r has failed (%s)", attempt.job.job_id, outcome["code"])
            elif "result_dropped" in outcome:
                logger.warning("the result of the job %r was dropped; its log says why", attempt.job.job_id)
        if interrupts:
            attempt.job.cancelled.set()
            attempt.interrupt()

    def _check_running(self) -> None:
        with self._changed:
            now = time.monotonic()
            for attempt in list(self._running.values()):
                execution, news = attempt.execution, (attempt.job.last_progress, attempt.job.logs)
                interval = execution["lease_ms"] / 5000
                if now - attempt.timed_from >= execution["timeout_ms"] / 1000:
                    self._end(attempt, timed_out(execution["timeout_ms"]), interrupts=True)
                # In an outage, heartbeats would only pile up.
                elif self._outbox.outage.is_failing:
                    continue
                elif now - attempt.beaten_at >= (interval if news == attempt.reported else min(interval, 1)):
                    logs = None if news[1] == attempt.reported[1] else news[1]
                    attempt.beaten_at, attempt.reported = now, news
                    self._report(attempt, {"event": "attempt.heartbeat", "progress": news[0], "logs": logs})

    def _report(self, attempt: Attempt, fields: Report) -> None:
        self._outbox.add(self._encode(attempt.execution, fields))

    def _encode(self, execution: dict[str, Any], fields: Report) -> bytes:
        names = {name: execution[name] for name in ("job_id", "scheduled_time", "attempt", "token")}
        return encode({**fields, **names, "owner": self._worker})
