"""Schedules a job, a nightly one, and one that it then cancels. Needs `pip install confluent-kafka`."""

import json
import os
import sys

from confluent_kafka import Producer

BROKERS = os.environ.get("DUEWHEEL_BROKERS", "localhost:9092")
NAMESPACE = os.environ.get("DUEWHEEL_NAMESPACE", "duewheel")

# Idempotence keeps a job's commands in order through retries. murmur2 sends each straight to its job's shard, so that
# a cancel cannot be overtaken by the run.
producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True, "partitioner": "murmur2_random"})
errors = []


def send(job_id, **command):
    producer.produce(
        f"{NAMESPACE}.jobs",
        key=job_id,
        value=json.dumps(command),
        on_delivery=lambda error, _: error and errors.append(error),
    )


send("video-1", type="transcode", payload={"seconds": 3})
send("nightly", type="transcode", payload={"seconds": 60}, cron="0 2 * * *", timezone="Europe/Paris")
send("video-2", type="transcode", payload={"seconds": 3}, delay="10m")
send("video-2", op="cancel")

# A job is safe once Kafka has acknowledged it, and not before.
if producer.flush(30) > 0 or errors:
    sys.exit(f"not every command was delivered: {errors}")
