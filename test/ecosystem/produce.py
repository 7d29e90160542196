"""Produces stdin's lines of a key, a tab and a value. An empty value is a tombstone."""

import sys

from confluent_kafka import Producer

brokers, topic, codec = sys.argv[1:]
producer = Producer({"bootstrap.servers": brokers, "compression.type": codec, "enable.idempotence": True})
for line in sys.stdin.buffer:
    key, value = line.rstrip(b"\n").split(b"\t")
    producer.produce(topic, key=key, value=value or None)
sys.exit(producer.flush(60))
