"""Confluent's Avro serializers. Takes what to do as JSON on stdin, and prints what it has read."""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

task = json.load(sys.stdin)
registry = SchemaRegistryClient({"url": task["registry"]})
topic = task["topic"]
context = SerializationContext(topic, MessageField.VALUE)
settings = {"bootstrap.servers": task["brokers"]}

if "records" in task:
    schema = task.get("schema")
    latest = {"auto.register.schemas": False, "use.latest.version": True}
    serialize = AvroSerializer(registry, json.dumps(schema)) if schema else AvroSerializer(registry, None, conf=latest)
    producer = Producer({**settings, "enable.idempotence": True})
    for key, value in task["records"]:
        producer.produce(topic, key=key, value=serialize(value, context))
    sys.exit(producer.flush(60))

deserialize = AvroDeserializer(registry)
consumer = Consumer({**settings, "group.id": "peer", "enable.partition.eof": True, "enable.auto.commit": False})
unfinished = set(consumer.list_topics(topic).topics[topic].partitions)
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
values = []
while unfinished:
    message = consumer.poll()
    if not message.error():
        values.append(deserialize(message.value(), context))
    elif message.error().code() == KafkaError._PARTITION_EOF:
        unfinished.discard(message.partition())
print(json.dumps(values, default=lambda time: round(time.timestamp() * 1000)))
