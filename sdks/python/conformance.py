"""The worker for `duewheel conformance`. With the argument "async", its handler is a coroutine."""

import asyncio
import sys
import time
from typing import Any

from duewheel import Cancelled, Job, PermanentError, Snooze, WaitForCallback, Worker


def say(word: str, job: Job[Any]) -> None:
    sys.stdout.write(f"{word} {job.job_id}\n")
    sys.stdout.flush()


def handle(job: Job[dict[str, Any]]) -> object:
    action = job.payload["action"]
    if action == "fail" and job.attempt == 1:
        raise RuntimeError("planned")
    if action == "reject":
        raise PermanentError("planned")
    if action == "snooze" and time.time() * 1000 < job.payload["until"]:
        raise Snooze(1)
    if action == "save":
        job.step("say", lambda: say("started", job))
        if job.attempt == 1:
            job.checkpoint(job.payload["value"])
            raise RuntimeError("planned")
        return job.last_checkpoint
    if action == "advance":
        for count in range(job.payload["times"]):
            job.sleep(job.payload["ms"] / 1000)
            job.checkpoint(count)
    if action == "wait":
        if job.callback is None:
            raise WaitForCallback(3600)
        return job.callback
    if action == "sleep":
        say("started", job)
        try:
            job.sleep(job.payload["ms"] / 1000)
        except Cancelled:
            say("stopped", job)
    return job.payload.get("value")


async def handle_async(job: Job[dict[str, Any]]) -> object:
    if job.payload["action"] == "save":
        await job.astep("say", lambda: asyncio.to_thread(say, "started", job))
        if job.attempt == 1:
            await job.acheckpoint(job.payload["value"])
            raise RuntimeError("planned")
        return job.last_checkpoint
    if job.payload["action"] != "sleep":
        return await asyncio.to_thread(handle, job)
    say("started", job)
    try:
        await asyncio.sleep(job.payload["ms"] / 1000)
    except asyncio.CancelledError:
        say("stopped", job)
    return job.payload.get("value")


worker = Worker(drain_timeout=3)
worker.handler("conformance", slots=4)(handle_async if "async" in sys.argv else handle)
worker.run()
