"""Uses what conformance leaves out, against a real server. test/ecosystem/sdks.test.ts checks what it prints."""

import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from duewheel import Client, Job, JobFailed, PermanentError, Refusal, ResultDropped, RetryAfter, Worker, record, trace


@dataclass
class Order:
    id: int
    mode: str


@contextmanager
def outer(job):
    job.log("outer")
    yield


client, worker = Client(), Worker(name="tour", middleware=[outer])


def order(job_id, mode, **fields):
    return {"job_id": job_id, "type": "order", "payload": Order(9007199254740993, mode), **fields}


@worker.handler("order", slots=4)
def handle(job: Job[Order]):
    match job.payload.mode:
        case "later":
            raise RetryAfter("busy", 0.1)
        case "crash":
            raise SystemExit("crashed")
        case "large":
            return "x" * 10_000_000
        case "second":
            return job.results["first"] + 1
        case "busy":
            job.progress(0.5)
            end = time.monotonic() + int(os.environ["BUSY_MS"]) / 1000
            while time.monotonic() < end:
                pass
            return job.attempt
    job.log("inner")
    job.follow_up(**order("second", "second", after=["first"]))
    client.schedule("traced")
    return job.payload.id


assert handle(Job(Order(1, "second"), results={"first": 1})) == 2
try:
    sum(Job(None, results={"a": 1}, results_omitted=["b"]).results.values())
except PermanentError:
    pass
else:
    raise AssertionError("an omitted result went unnoticed")
working = threading.Thread(target=worker.run)
working.start()
with trace({"traceparent": os.environ["TRACEPARENT"]}):
    client.schedule(**order("first", "plain"))
print("result", client.result("first"))
print("follow-up", client.result("second"))
client.batch(
    [
        order("later", "later", max_attempts=2, backoff={"initial": timedelta(hours=1)}),
        order("crash", "crash", max_attempts=1),
        order("large", "large"),
        order("busy", "busy"),
        {"job_id": "invalid", "type": "order", "payload": {"id": "text", "mode": "plain"}},
    ]
)
for job_id in ["later", "crash", "large", "invalid", "busy"]:
    try:
        print(job_id, client.result(job_id))
    except JobFailed as error:
        print(job_id, error.job["status"])
    except ResultDropped:
        print(job_id, "SUCCEEDED")
worker.stop()
working.join()

client.schedule(**order("a/b ?é", "plain", run_at=datetime.fromisoformat("2100-01-01T09:00:00.123456+01:00")))
client.update("a/b ?é", timeout=timedelta(seconds=90))
client.pause("a/b ?é")
print("status", client.get("a/b ?é")["status"])
print("missing", str(client.get("nobody") is None).lower())
stranger = Worker(token="wrong")
stranger.handler("order")(handle)
for call in [
    lambda: client.cancel("nobody"),
    lambda: client.create("order", 1, job_id="first"),
    lambda: client.schedule("order", cron="often"),
    lambda: Client(token="wrong").get("first"),
    stranger.run,
]:
    try:
        call()
    except Refusal as refusal:
        print("refused", refusal.code)
for job_id in ["a", "ab", "abc", "abcd", "é😀x", "{acme}1", "{acme}", "{}1"]:
    built = record(namespace="ns", partitions=1000, op="cancel", job_id=job_id)
    print("record", built.topic, built.partition)
