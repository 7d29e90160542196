"""Confluent's Avro and JSON Schema serializers. Takes what to do as JSON on stdin, and prints what it has read."""

import json
import sys
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


def id_in_header(payload, context, schema_id):
    # The header holds a GUID, and Apicurio gives none.
    schema_id.guid = uuid.uuid4()
    return header_schema_id_serializer(payload, context, schema_id)


task = json.load(sys.stdin)
registry = SchemaRegistryClient({"url": task["registry"]})
topic = task["topic"]
context = SerializationContext(topic, MessageField.VALUE)
settings = {"bootstrap.servers": task["brokers"]}

if "records" in task:
    schema = task.get("schema")
    latest = {"auto.register.schemas": False, "use.latest.version": True}
    conf = {} if schema else latest
    if "subject" in task:
        conf["subject.name.strategy"] = lambda *_: task["subject"]
    if task.get("idInHeader"):
        conf["schema.id.serializer"] = id_in_header
    if task.get("isJson"):
        serialize = JSONSerializer(json.dumps(schema), registry, conf=conf)
    else:
        serialize = AvroSerializer(registry, schema and json.dumps(schema), conf=conf)
    producer = Producer({**settings, "enable.idempotence": True})
    for key, value in task["records"]:
        context = SerializationContext(topic, MessageField.VALUE, [])
        producer.produce(topic, key=key, value=serialize(value, context), headers=context.headers)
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
