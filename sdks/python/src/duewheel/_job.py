import asyncio
import json
import math
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Generic, TypeVar

from ._checkpoints import Checkpoints
from ._errors import Cancelled, PermanentError, seconds
from ._json import encode, with_job_id

Payload = TypeVar("Payload")

EPOCH = datetime.fromtimestamp(0, timezone.utc)
# This bounds memory. The server keeps less.
TEXT_LENGTH_MAX = 8000


class PartialResults(Mapping[str, Any]):
    """Has the omitted ids too, and raises for those, so that a merge never goes on with only some of its inputs."""

    def __init__(self, results: Mapping[str, Any], omitted: Sequence[str]) -> None:
        self._results, self._omitted = results, omitted

    def __getitem__(self, job_id: str) -> Any:
        if job_id in self._omitted:
            raise PermanentError(f"the result of the job {job_id!r} was left out: check job.results_omitted")
        return self._results[job_id]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._results, *self._omitted])

    def __len__(self) -> int:
        return len(self._results) + len(self._omitted)


@dataclass(eq=False)
class Job(Generic[Payload]):
    """One attempt at a job. To test a handler, call it with `Job(payload)`."""

    payload: Payload
    job_id: str = "test"
    type: str = "test"
    scheduled_time: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    attempt: int = 1
    max_attempts: int = 10
    headers: Mapping[str, str] = field(default_factory=dict)
    results: Mapping[str, Any] = field(default_factory=dict)
    """What each job in `after` returned. Reading one that is in `results_omitted` raises a PermanentError."""
    results_omitted: Sequence[str] = ()
    failed_dependencies: Sequence[str] = ()
    children: Mapping[str, int] | None = None
    last_checkpoint: Any = None
    """What an earlier attempt of this run last gave to `checkpoint`."""
    callback: Any = None
    """The value of the callback that has ended the run's last WaitForCallback."""
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set on a timeout, a cancel, or the end of a drain. Whatever the handler does after that is ignored."""
    logs: str = field(default="", init=False)
    last_progress: float | None = field(default=None, init=False)
    follow_ups: list[dict[str, Any]] = field(default_factory=list, init=False)
    checkpoints: Checkpoints = field(init=False, repr=False)
    take_inputs: Callable[[], None] = field(default=lambda: None, init=False, repr=False)
    """The worker calls it before the handler, since a codec must not hold up the thread that claims."""

    def __post_init__(self) -> None:
        self.checkpoints = Checkpoints(self.last_checkpoint)
        if self.results_omitted:
            self.results = PartialResults(self.results, self.results_omitted)

    @property
    def run_key(self) -> str:
        """The same on every attempt of a run. A handler can run twice, so use it as an idempotency key."""
        return f"{self.job_id}@{(self.scheduled_time - EPOCH) // timedelta(milliseconds=1)}"

    def log(self, *parts: object) -> None:
        """Adds a line to the attempt's log, as `print` would write it. The job's history keeps the end."""
        line = " ".join(map(str, parts))
        self.logs = (f"{self.logs}\n{line}" if self.logs else line)[-TEXT_LENGTH_MAX:]

    def progress(self, value: float) -> None:
        """Publishes a number of your choice, at most once a second."""
        if not math.isfinite(value):
            raise ValueError("progress() takes a finite number")
        self.last_progress = float(value)

    def follow_up(self, **command: Any) -> str:
        """Adds a command that is applied exactly once if this attempt's success ends the run. Returns its job's id."""
        copy = json.loads(encode(with_job_id(command)))
        self.follow_ups.append(copy)
        return str(copy.get("job_id"))

    def checkpoint(self, value: object) -> None:
        """Saves a value for the run's later attempts, and starts the timeout again. Returns once Kafka has it."""
        self.checkpoints.save_value(value)

    def step(self, name: str, work: Callable[[], object]) -> Any:
        """Calls `work` unless an earlier attempt of this run has finished the step. Returns its result as JSON."""
        with self.checkpoints.begin_step(name) as is_new:
            if is_new:
                self._raise_if_cancelled()
                self.checkpoints.save_step(name, work())
        return self.checkpoints.result_of(name)

    async def acheckpoint(self, value: object) -> None:
        """`checkpoint`, for an async handler."""
        await asyncio.to_thread(self.checkpoint, value)

    async def astep(self, name: str, work: Callable[[], Awaitable[object]]) -> Any:
        """`step`, for an async handler."""
        with self.checkpoints.begin_step(name) as is_new:
            if is_new:
                self._raise_if_cancelled()
                await asyncio.to_thread(self.checkpoints.save_step, name, await work())
        return self.checkpoints.result_of(name)

    def _raise_if_cancelled(self) -> None:
        self.sleep(0)

    def sleep(self, duration: timedelta | float) -> None:
        """For a plain handler: as `time.sleep`, but it raises Cancelled as soon as `cancelled` is set."""
        if self.cancelled.wait(seconds(duration)):
            raise Cancelled
