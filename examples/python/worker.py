"""A worker that is a plain Kafka consumer. The SDK in sdks/python does all of this for you, over HTTP.

It asks before it starts a job, holds an early one, keeps its lease, heeds a cancel and a timeout, and drains.
"""

import heapq
import json
import os
import signal
import socket
import threading
import time
import uuid

from confluent_kafka import OFFSET_END, Consumer, KafkaException, Producer, TopicPartition

BROKERS = os.environ.get("DUEWHEEL_BROKERS", "localhost:9092")
NAMESPACE = os.environ.get("DUEWHEEL_NAMESPACE", "duewheel")
CONCURRENCY = 4
LEASE_MS = 10_000
HEARTBEAT_SECONDS = 1
ASK_AGAIN_SECONDS = 10


def transcode(payload, attempt):
    """Your work goes here. It can run twice, and should stop soon after `attempt.aborted` is set."""
    for second in range(payload["seconds"]):
        if attempt.aborted.wait(1):
            return None
        attempt.progress = (second + 1) / payload["seconds"]
    return {"frames": payload["seconds"] * 25}


class PermanentError(Exception):
    """Fails the run with no more attempts."""


class Snooze(Exception):
    """Runs it again after that many milliseconds, and uses up no attempt."""


class WaitForCallback(Exception):
    """Runs it again with `attempt.callback`, or fails the attempt after that many milliseconds."""


class Attempt(threading.Thread):
    def __init__(self, execution, handler, producer):
        super().__init__(daemon=True)
        self.execution, self.handler, self.producer = execution, handler, producer
        self.aborted = threading.Event()
        self.ending = threading.Lock()
        self.progress = 0
        self.question_id = str(uuid.uuid4())
        self.is_confirmed = False
        self.last_checkpoint = json.loads(execution.get("checkpoint") or "null")
        self.callback = json.loads(execution.get("callback") or "null")

    def checkpoint(self, value):
        """Saves a value for the run's later attempts, and starts the timeout again."""
        self.report("attempt.heartbeat", checkpoint=json.dumps(value))
        self.timeout_at = float("inf")
        self.producer.flush()
        self.timeout_at = time.monotonic() + self.execution["timeout_ms"] / 1000

    def ask(self):
        """The run may have been cancelled, or have ended if the group's offsets were lost. Only its shard knows."""
        self.report("attempt.asked", question_id=self.question_id)
        self.ask_again_at = time.monotonic() + ASK_AGAIN_SECONDS

    def is_answered(self):
        return self.is_confirmed or self.aborted.is_set()

    def report(self, event, **details):
        names = {name: self.execution[name] for name in ("job_id", "type", "scheduled_time", "attempt", "token")}
        report = {"event": event, "at": int(time.time() * 1000), "owner": socket.gethostname(), **names, **details}
        self.producer.produce(f"{NAMESPACE}.status", key=report["job_id"], value=json.dumps(report))

    def end(self, event=None, **details):
        """Only the first ending counts: work that returned early because it was aborted is no success."""
        with self.ending:
            if event and not self.aborted.is_set():
                self.report(event, **details)
            self.aborted.set()

    def run(self):
        try:
            self.end("attempt.succeeded", result=json.dumps(self.handler(self.execution["payload"], self)))
        except Snooze as snooze:
            self.end("attempt.snoozed", delay_ms=snooze.args[0])
        except WaitForCallback as wait:
            self.end("attempt.snoozed", delay_ms=wait.args[0], callback=True)
        except Exception as error:
            self.end("attempt.failed", error=repr(error), retry=not isinstance(error, PermanentError))


class Worker:
    def __init__(self, type, handler):
        self.topic, self.handler = f"{NAMESPACE}.run.{type}", handler
        self.held, self.running, self.read_up_to = [], [], {}
        self.next_heartbeat = 0
        # With no timeout, a report is retried while Kafka is down. murmur2 sends it straight to its job's shard.
        writing = {"enable.idempotence": True, "message.timeout.ms": 0, "partitioner": "murmur2_random"}
        self.producer = Producer({"bootstrap.servers": BROKERS, **writing})

        settings = {"bootstrap.servers": BROKERS, "isolation.level": "read_committed", "enable.auto.commit": False}
        settings["group.id"] = f"{NAMESPACE}.workers.{type}"
        # The topic appears with the type's first job, so it is looked for often.
        reading = {"auto.offset.reset": "earliest", "topic.metadata.refresh.interval.ms": 2000}
        # "duewheel-holds" in the client id tells the servers that this worker waits for not_before.
        member = {"client.id": f"{type}-duewheel-holds", "session.timeout.ms": LEASE_MS}
        self.executions = Consumer({**settings, **reading, **member})
        self.executions.subscribe([self.topic], on_revoke=lambda *_: self.held.clear())

        # Every worker reads all aborts and answers. This one can start from now, since it asks about each execution.
        self.news = Consumer(settings)
        control = f"{NAMESPACE}.control"
        numbers = self.news.list_topics(control).topics[control].partitions
        self.news.assign(self.news.offsets_for_times([TopicPartition(control, each, OFFSET_END) for each in numbers]))

    def run(self, drain_seconds=25):
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        while not stopping.is_set():
            self.take_next()
            self.keep_up(0)

        # What is held has not been committed, so the partitions' next owners read it again.
        self.executions.close()
        self.held.clear()
        deadline = time.monotonic() + drain_seconds
        while self.running and time.monotonic() < deadline:
            self.keep_up(0.1)
        # Without this, each would count as lost with its worker, and five losses fail a run.
        for attempt in self.running:
            attempt.end("attempt.snoozed", delay_ms=0, handed_back=True)
        self.producer.flush(5)

    def take_next(self):
        held, executions = self.held, self.executions
        is_full = len(self.running) + sum(due_at <= time.time() for due_at, *_ in held) >= CONCURRENCY
        (executions.pause if is_full else executions.resume)(executions.assignment())
        may_claim = held and held[0][-1].is_answered() and len(self.running) < CONCURRENCY
        seconds_until_due = held[0][0] - time.time() if may_claim else 0.1
        if seconds_until_due <= 0:
            _, partition, _, attempt = heapq.heappop(held)
            self.claim(partition, attempt)
        elif (message := executions.poll(min(seconds_until_due, 0.1))) and not message.error():
            self.hold(message)

    def hold(self, message):
        """Under a type's `lead`, an execution comes early, with `not_before`. One without it is due already."""
        attempt = Attempt(json.loads(message.value()), self.handler, self.producer)
        attempt.ask()
        due_at = attempt.execution.get("not_before", 0) / 1000
        heapq.heappush(self.held, (due_at, message.partition(), message.offset(), attempt))
        self.read_up_to[message.partition()] = message.offset() + 1

    def claim(self, partition, attempt):
        """Once the start is safe in Kafka, the lease covers a crash, so the offset can be committed."""
        execution, now = attempt.execution, time.time() * 1000
        # The server ends a run that has expired, so it needs no report.
        is_wanted = not attempt.aborted.is_set() and now <= execution.get("expires_at", float("inf"))
        starts = is_wanted and now < execution.get("closes_at", float("inf"))
        if starts:
            attempt.report("attempt.started", lease_ms=LEASE_MS)
        elif is_wanted:
            # Its calendar has closed. The server sends it again at the next opening.
            attempt.report("attempt.snoozed", delay_ms=1000, handed_back=True)
        self.producer.flush()
        # The offset must not pass a held execution, so that the partition's next owner reads it again.
        offset = min([self.read_up_to[partition]] + [offset for _, other, offset, _ in self.held if other == partition])
        try:
            self.executions.commit(offsets=[TopicPartition(self.topic, partition, offset)], asynchronous=False)
        except KafkaException:
            pass  # After a rebalance another worker may run it too, which is allowed.
        if starts:
            attempt.timeout_at = time.monotonic() + execution["timeout_ms"] / 1000
            self.running.append(attempt)
            attempt.start()

    def keep_up(self, wait_seconds):
        for message in self.news.consume(1000, wait_seconds):
            if not message.error():
                self.heed(json.loads(message.value()))
        now = time.monotonic()
        self.running = [attempt for attempt in self.running if attempt.is_alive()]
        for attempt in self.running:
            if now >= attempt.timeout_at:
                attempt.end("attempt.failed", code="timeout", error="the attempt took too long")
        if now >= self.next_heartbeat:
            self.next_heartbeat = now + HEARTBEAT_SECONDS
            for attempt in self.running:
                if not attempt.aborted.is_set():
                    attempt.report("attempt.heartbeat", progress=attempt.progress)
            for *_, attempt in self.held:
                if not attempt.is_answered() and now >= attempt.ask_again_at:
                    attempt.ask()
        self.producer.poll(0)

    def heed(self, record):
        """An abort names an execution by its token, and an answer names a question."""
        for attempt in self.running + [attempt for *_, attempt in self.held]:
            if record["token"] not in (attempt.execution["token"], attempt.question_id):
                continue
            if record["op"] == "confirm":
                attempt.is_confirmed = True
            elif record["op"] == "abort" or (record["op"] == "decline" and not attempt.is_alive()):
                print("aborted", attempt.execution["job_id"], flush=True)
                attempt.end()


if __name__ == "__main__":
    Worker("transcode", transcode).run()
