"""A worker for long jobs: it keeps their leases with heartbeats, drops cancelled ones, and holds early ones."""

import heapq
import json
import os
import socket
import threading
import time

from confluent_kafka import OFFSET_END, Consumer, KafkaException, Producer, TopicPartition

BROKERS = os.environ.get("DUEWHEEL_BROKERS", "localhost:9092")
NAMESPACE = os.environ.get("DUEWHEEL_NAMESPACE", "duewheel")
TYPE = "transcode"
TOPIC = f"{NAMESPACE}.run.{TYPE}"
CONCURRENCY = 4
LEASE_MS = 10_000
HEARTBEAT_SECONDS = 1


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
    execution = json.loads(message.value())
    heapq.heappush(held, (execution.get("not_before", 0) / 1000, message.partition(), message.offset(), execution))
    read_up_to[message.partition()] = message.offset() + 1


def claim(partition, execution):
    """Once the start is safe in Kafka, the lease covers a crash, so the offset can be committed."""
    attempt = Attempt(execution)
    running[attempt.execution["token"]] = attempt
    # The server ends a run that has expired, so it needs no report.
    is_expired = time.time() * 1000 > execution.get("expires_at", float("inf"))
    if not is_expired:
        attempt.report("attempt.started", lease_ms=LEASE_MS)
        producer.flush()
    # The offset must not pass a held execution, so that the partition's next owner reads it again.
    offset = min([read_up_to[partition]] + [offset for _, other, offset, _ in held if other == partition])
    try:
        executions.commit(offsets=[TopicPartition(TOPIC, partition, offset)], asynchronous=False)
    except KafkaException:
        pass  # After a rebalance another worker may run it too, which is allowed.
    if not is_expired:
        attempt.start()


settings = {"bootstrap.servers": BROKERS, "isolation.level": "read_committed", "enable.auto.commit": False}
group = {"group.id": f"{NAMESPACE}.workers.{TYPE}"}
# With no timeout, a report is retried for as long as Kafka is down. murmur2 sends it straight to its job's shard.
producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True, "message.timeout.ms": 0, "partitioner": "murmur2_random"})
# The topic appears with the type's first job, so it is looked for often.
reading = {"auto.offset.reset": "earliest", "topic.metadata.refresh.interval.ms": 2000}
# "duewheel-holds" in the client id tells the servers that this worker waits for not_before.
executions = Consumer({**settings, **group, **reading, "client.id": "transcoder-duewheel-holds"})
held, read_up_to = [], {}
executions.subscribe([TOPIC], on_revoke=lambda *_: held.clear())

# Every worker reads all aborts. It can start from now, since starting a cancelled run brings another abort.
aborts = Consumer({**settings, **group})
control = f"{NAMESPACE}.control"
partitions = [TopicPartition(control, number, OFFSET_END) for number in aborts.list_topics(control).topics[control].partitions]
aborts.assign(aborts.offsets_for_times(partitions))

running = {}
next_heartbeat = 0
try:
    while True:
        running = {token: attempt for token, attempt in running.items() if attempt.is_alive()}
        (executions.pause if len(running) >= CONCURRENCY else executions.resume)(executions.assignment())
        seconds_until_due = held[0][0] - time.time() if held and len(running) < CONCURRENCY else 0.1
        if seconds_until_due <= 0:
            _, partition, _, execution = heapq.heappop(held)
            claim(partition, execution)
        else:
            message = executions.poll(min(seconds_until_due, 0.1))
            if message is not None and not message.error():
                hold(message)

        for abort in aborts.consume(1000, 0):
            token = not abort.error() and json.loads(abort.value())["token"]
            held[:] = sorted(entry for entry in held if entry[-1]["token"] != token)
            attempt = running.get(token)
            if attempt:
                print("aborted", attempt.execution["job_id"], flush=True)
                attempt.aborted.set()

        if time.monotonic() >= next_heartbeat:
            next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            for attempt in running.values():
                attempt.report("attempt.heartbeat", progress=attempt.progress)
        producer.poll(0)
except KeyboardInterrupt:
    # What is still running is redone elsewhere when its lease runs out.
    executions.close()
    producer.flush(5)
