"""A worker for long jobs: it asks before it starts one, keeps its lease, heeds a cancel, and holds an early one."""

import heapq
import json
import os
import socket
import threading
import time
import uuid

from confluent_kafka import OFFSET_END, Consumer, KafkaException, Producer, TopicPartition

BROKERS = os.environ.get("DUEWHEEL_BROKERS", "localhost:9092")
NAMESPACE = os.environ.get("DUEWHEEL_NAMESPACE", "duewheel")
TYPE = "transcode"
TOPIC = f"{NAMESPACE}.run.{TYPE}"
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


class Attempt(threading.Thread):
    def __init__(self, execution):
        super().__init__(daemon=True)
        self.execution = execution
        self.aborted = threading.Event()
        self.progress = 0
        self.question_id = str(uuid.uuid4())
        self.is_confirmed = False

    def ask(self):
        """The run may have been cancelled, or have ended if the group's offsets were lost. Only its shard knows."""
        self.report("attempt.asked", question_id=self.question_id)
        self.ask_again_at = time.monotonic() + ASK_AGAIN_SECONDS

    def is_answered(self):
        return self.is_confirmed or self.aborted.is_set()

    def report(self, event, **details):
        names = {name: self.execution[name] for name in ("job_id", "type", "scheduled_time", "attempt", "token")}
        report = {"event": event, "at": int(time.time() * 1000), "owner": socket.gethostname(), **names, **details}
        producer.produce(f"{NAMESPACE}.status", key=report["job_id"], value=json.dumps(report))

    def run(self):
        try:
            ending = "attempt.succeeded", {"result": json.dumps(transcode(self.execution["payload"], self))}
        except Exception as error:
            ending = "attempt.failed", {"error": repr(error)}
        # Work that returned early because it was aborted is no success.
        if not self.aborted.is_set():
            self.report(ending[0], **ending[1])


def hold(message):
    """Under a type's `lead`, an execution comes early, with `not_before`. One without it is due already."""
    attempt = Attempt(json.loads(message.value()))
    attempt.ask()
    due_at = attempt.execution.get("not_before", 0) / 1000
    heapq.heappush(held, (due_at, message.partition(), message.offset(), attempt))
    read_up_to[message.partition()] = message.offset() + 1


def claim(partition, attempt):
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
    producer.flush()
    # The offset must not pass a held execution, so that the partition's next owner reads it again.
    offset = min([read_up_to[partition]] + [offset for _, other, offset, _ in held if other == partition])
    try:
        executions.commit(offsets=[TopicPartition(TOPIC, partition, offset)], asynchronous=False)
    except KafkaException:
        pass  # After a rebalance another worker may run it too, which is allowed.
    if starts:
        running.append(attempt)
        attempt.start()


def heed(record):
    """An abort names an execution by its token, and an answer names a question."""
    for attempt in running + [attempt for *_, attempt in held]:
        if record["token"] not in (attempt.execution["token"], attempt.question_id):
            continue
        if record["op"] == "confirm":
            attempt.is_confirmed = True
        elif record["op"] == "abort" or (record["op"] == "decline" and not attempt.is_alive()):
            print("aborted", attempt.execution["job_id"], flush=True)
            attempt.aborted.set()


settings = {"bootstrap.servers": BROKERS, "isolation.level": "read_committed", "enable.auto.commit": False}
group = {"group.id": f"{NAMESPACE}.workers.{TYPE}"}
# With no timeout, a report is retried for as long as Kafka is down. murmur2 sends it straight to its job's shard.
writing = {"enable.idempotence": True, "message.timeout.ms": 0, "partitioner": "murmur2_random"}
producer = Producer({"bootstrap.servers": BROKERS, **writing})
# The topic appears with the type's first job, so it is looked for often.
reading = {"auto.offset.reset": "earliest", "topic.metadata.refresh.interval.ms": 2000}
# "duewheel-holds" in the client id tells the servers that this worker waits for not_before.
executions = Consumer({**settings, **group, **reading, "client.id": "transcoder-duewheel-holds"})
held, running, read_up_to = [], [], {}
executions.subscribe([TOPIC], on_revoke=lambda *_: held.clear())

# Every worker reads all aborts and answers. This one can start from now, since it asks about each execution.
news = Consumer({**settings, **group})
control = f"{NAMESPACE}.control"
numbers = news.list_topics(control).topics[control].partitions
news.assign(news.offsets_for_times([TopicPartition(control, number, OFFSET_END) for number in numbers]))

next_heartbeat = 0
try:
    while True:
        running[:] = [attempt for attempt in running if attempt.is_alive()]
        is_full = len(running) + sum(due_at <= time.time() for due_at, *_ in held) >= CONCURRENCY
        (executions.pause if is_full else executions.resume)(executions.assignment())
        may_claim = held and held[0][-1].is_answered() and len(running) < CONCURRENCY
        seconds_until_due = held[0][0] - time.time() if may_claim else 0.1
        if seconds_until_due <= 0:
            _, partition, _, attempt = heapq.heappop(held)
            claim(partition, attempt)
        else:
            message = executions.poll(min(seconds_until_due, 0.1))
            if message is not None and not message.error():
                hold(message)

        for message in news.consume(1000, 0):
            if not message.error():
                heed(json.loads(message.value()))

        if time.monotonic() >= next_heartbeat:
            next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            for attempt in running:
                attempt.report("attempt.heartbeat", progress=attempt.progress)
            for *_, attempt in held:
                if not attempt.is_answered() and time.monotonic() >= attempt.ask_again_at:
                    attempt.ask()
        producer.poll(0)
except KeyboardInterrupt:
    # What is still running is redone elsewhere when its lease runs out.
    executions.close()
    producer.flush(5)
