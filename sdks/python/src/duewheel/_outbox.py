import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from ._api import RETRY_DELAY, Api
from ._errors import DuewheelError

# Short enough to reach another server within a lease, after one that is frozen.
ANSWER_TIMEOUT = 7.0
BATCH_COUNT_MAX = 5000
BATCH_BYTES = 2 << 20

logger = logging.getLogger("duewheel")


class OutageLog:
    """Logs a failure that can last when it begins and when it ends, and not at every try."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self.is_failing = False

    def report(self, error: Exception) -> None:
        if not self.is_failing:
            logger.warning("%s is held up, and will keep trying: %s", self._subject, error)
        self.is_failing = True

    def clear(self) -> None:
        if self.is_failing:
            logger.info("%s works again", self._subject)
        self.is_failing = False


class Outbox(threading.Thread):
    """Sends one type's reports in their order, and keeps trying while no server answers. Repeats are harmless."""

    def __init__(self, api: Api, path: str, on_abort: Callable[[str], None]) -> None:
        super().__init__(name="duewheel-reports", daemon=True)
        self._api, self._path, self._on_abort = api, path, on_abort
        self._reports: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._is_closed = False
        self.outage = OutageLog("reporting")

    def add(self, report: bytes) -> None:
        with self._changed:
            self._reports.append(report)
            self._changed.notify()

    def close(self, timeout: float) -> None:
        """Waits for what has been added to be sent."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self.join(timeout)

    def run(self) -> None:
        while batch := self._take():
            for token in self._deliver(b'{"reports":[%b]}' % b",".join(batch)):
                self._on_abort(token)

    def _take(self) -> list[bytes]:
        batch: list[bytes] = []
        size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._reports or self._is_closed)
            while self._reports and size < BATCH_BYTES and len(batch) < BATCH_COUNT_MAX:
                batch.append(self._reports.popleft())
                size += len(batch[-1])
        return batch

    def _deliver(self, body: bytes) -> list[str]:
        while True:
            try:
                unwanted: list[str] = self._api.call(self._path, body, ANSWER_TIMEOUT)["abort"]
            except DuewheelError as error:
                self.outage.report(error)
                time.sleep(RETRY_DELAY)
            else:
                self.outage.clear()
                return unwanted
