"""worker.py, with the handler for `duewheel conformance`."""

import os
import time

from worker import PermanentError, Snooze, WaitForCallback, Worker


def handle(payload, attempt):
    action, job_id = payload["action"], attempt.execution["job_id"]
    if action == "fail" and attempt.execution["attempt"] == 1:
        raise RuntimeError("planned")
    if action == "reject":
        raise PermanentError("planned")
    if action == "snooze" and time.time() * 1000 < payload["until"]:
        raise Snooze(1000)
    if action == "save":
        if attempt.last_checkpoint is not None:
            return attempt.last_checkpoint
        os.write(1, f"started {job_id}\n".encode())
        attempt.checkpoint(payload["value"])
        raise RuntimeError("planned")
    if action == "advance":
        for count in range(payload["times"]):
            time.sleep(payload["ms"] / 1000)
            attempt.checkpoint(count)
    if action == "wait":
        if attempt.callback is None:
            raise WaitForCallback(3_600_000)
        return attempt.callback
    if action == "sleep":
        os.write(1, f"started {job_id}\n".encode())
        if attempt.aborted.wait(payload["ms"] / 1000):
            os.write(1, f"stopped {job_id}\n".encode())
    return payload.get("value")


Worker("conformance", handle).run(drain_seconds=3)
