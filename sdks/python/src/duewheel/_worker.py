import asyncio
import dataclasses
import inspect
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from ._api import Api
from ._codec import Codec
from ._errors import Cancelled, seconds
from ._job import Job
from ._outcomes import HANDED_BACK, Report, failure, success
from ._payloads import annotated_payload, parsed
from ._runner import Runner
from ._trace import trace

Handler = TypeVar("Handler", bound=Callable[[Job[Any]], object])
Result = TypeVar("Result")
Middleware = Callable[[Job[Any]], AbstractContextManager[object]]


@dataclasses.dataclass(frozen=True)
class Registration:
    handle: Callable[[Job[Any]], Any]
    slots: int
    payload: Callable[..., object] | None


class Worker:
    """Runs the jobs of some types, and shares them with every other worker of those types.

    `url` and `token` default to DUEWHEEL_URL and DUEWHEEL_TOKEN. `name` is shown in events and history, and must be
    this worker's alone. Each middleware is a context manager around an attempt, and the first is the outermost.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        name: str | None = None,
        drain_timeout: timedelta | float = 25,
        middleware: Sequence[Middleware] = (),
        codec: Codec | None = None,
    ) -> None:
        self._codec = codec
        self._api = Api(url, token)
        self._name = name
        self._drain_timeout = seconds(drain_timeout)
        self._middleware = middleware
        self._handlers: dict[str, Registration] = {}
        self._stopping = threading.Event()

    def handler(
        self, type: str, *, slots: int = 10, payload: Callable[..., object] | None = None
    ) -> Callable[[Handler], Handler]:
        """Registers a plain function, which runs in a thread, or an async one. What it returns is the job's result.

        `payload` is a dataclass, a Pydantic model or a function, which the JSON goes through. If that raises, the run
        fails at once. It defaults to the class in an annotation such as `job: Job[Email]`.
        """
        if not isinstance(type, str):
            raise TypeError('give the job type, as in @worker.handler("email")')
        if slots < 1:
            raise ValueError("a handler needs at least one slot")

        def register(handle: Handler) -> Handler:
            if inspect.isgeneratorfunction(handle) or inspect.isasyncgenfunction(handle):
                raise TypeError("a handler cannot be a generator, whose body would never run")
            self._handlers[type] = Registration(handle, slots, payload or annotated_payload(handle))
            return handle

        return register

    def run(self) -> None:
        """As `serve`, until the process gets SIGTERM or SIGINT."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._stop_for_signal)
        asyncio.run(self.serve())

    async def serve(self) -> None:
        """Works until `stop` is called, or its task is cancelled. Async handlers run on this event loop.

        It then lets running handlers finish for `drain_timeout`, and hands the rest back at no cost to their attempts.
        It waits through an outage of any length, but raises a Refusal, as for a wrong token.
        """
        if not self._handlers:
            raise ValueError("the worker has no handlers")
        loop, name = asyncio.get_running_loop(), self._name or f"{socket.gethostname()}:{os.getpid()}"
        runners = [
            Runner(self._api, name, type, each.slots, partial(self._launch, each, loop), self._codec)
            for type, each in self._handlers.items()
        ]
        with ThreadPoolExecutor(len(runners), "duewheel") as pool:
            ended = asyncio.gather(
                *(loop.run_in_executor(pool, runner.run, self._stopping, self._drain_timeout) for runner in runners)
            )
            try:
                await asyncio.shield(ended)
            finally:
                self.stop()
                await ended
        for runner in runners:
            if runner.refusal:
                raise runner.refusal

    def stop(self) -> None:
        """Begins the drain. Any thread may call it."""
        self._stopping.set()

    def _stop_for_signal(self, number: int, _: object) -> None:
        # A second signal ends the process at once.
        signal.signal(number, signal.SIG_DFL)
        self.stop()

    def _launch(
        self, handler: Registration, loop: asyncio.AbstractEventLoop, job: Job[Any], finish: Callable[[Report], None]
    ) -> Callable[[], object]:
        if not inspect.iscoroutinefunction(handler.handle):
            threading.Thread(target=lambda: finish(self._call(handler, job, loop)), daemon=True).start()
            return lambda: None
        tasks: list[asyncio.Task[Report]] = []

        def create_task() -> None:
            tasks.append(loop.create_task(self._await(handler, job)))
            tasks[0].add_done_callback(lambda task: finish(HANDED_BACK if task.cancelled() else task.result()))

        loop.call_soon_threadsafe(create_task)
        return lambda: loop.call_soon_threadsafe(lambda: tasks[0].cancel())

    def _call(self, handler: Registration, job: Job[Any], loop: asyncio.AbstractEventLoop) -> Report:
        result = None
        try:
            job.take_inputs()
            with self._around(handler, job):
                result = handler.handle(job)
                # A decorator can hide that a handler is async. Its job must not succeed without having run.
                if inspect.iscoroutine(result):
                    result = asyncio.run_coroutine_threadsafe(result, loop).result()
            return success(job, result, self._codec)
        except BaseException as error:
            return failure(error)

    async def _await(self, handler: Registration, job: Job[Any]) -> Report:
        result = None
        try:
            await self._with_codec(job.take_inputs)
            with self._around(handler, job):
                result = await handler.handle(job)
            return await self._with_codec(lambda: success(job, result, self._codec))
        except BaseException as error:
            return failure(error)

    async def _with_codec(self, work: Callable[[], Result]) -> Result:
        """A codec may call a service, which must not block the event loop."""
        return await asyncio.to_thread(work) if self._codec else work()

    @contextmanager
    def _around(self, handler: Registration, job: Job[Any]) -> Iterator[None]:
        if job.cancelled.is_set():
            raise Cancelled
        if handler.payload:
            job.payload = parsed(handler.payload, job.payload)
        with trace(job.headers), ExitStack() as stack:
            for middleware in self._middleware:
                stack.enter_context(middleware(job))
            yield
