"""Prints how each run ends, and each command that is refused."""

import json
import os

from confluent_kafka import Consumer

BROKERS = os.environ.get("DUEWHEEL_BROKERS", "localhost:9092")
NAMESPACE = os.environ.get("DUEWHEEL_NAMESPACE", "duewheel")
ENDINGS = {"run.succeeded", "run.failed", "run.cancelled", "run.skipped", "command.rejected"}

consumer = Consumer(
    {
        "bootstrap.servers": BROKERS,
        "group.id": "run-endings",
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
    }
)
consumer.subscribe([f"{NAMESPACE}.status"])

try:
    while True:
        message = consumer.poll(1)
        if message is None or message.error():
            continue
        try:
            event = json.loads(message.value())
            if event["event"] in ENDINGS:
                print(event["event"], event["job_id"], event.get("error") or event.get("result") or "", flush=True)
        except (ValueError, KeyError, TypeError):
            pass  # Any worker can write to this topic, and may write nonsense.
except KeyboardInterrupt:
    consumer.close()
