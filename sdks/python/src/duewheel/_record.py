import re
from typing import Any, NamedTuple

from ._codec import Codec, CommandEncoder
from ._json import encode


class Record(NamedTuple):
    """A command for your own Kafka producer. In a transaction, it takes effect if and only if that commits."""

    topic: str
    partition: int
    key: bytes
    value: bytes


def record(*, partitions: int, namespace: str = "duewheel", codec: Codec | None = None, **command: Any) -> Record:
    """Builds the record for a jobs topic with that many partitions. Nothing checks it until a server reads it."""
    command = CommandEncoder(codec).encode(command)
    job_id = command.get("job_id")
    if not job_id or partitions < 1:
        raise ValueError("a record needs a job_id, and at least one partition")
    keyed = re.match(r"\{([^}]+)\}.", job_id, re.DOTALL)
    partition = (_murmur2((keyed[1] if keyed else job_id).encode()) & 0x7FFFFFFF) % partitions
    return Record(f"{namespace}.jobs", partition, job_id.encode(), encode(command))


def _murmur2(data: bytes) -> int:
    """The hash of Kafka's default partitioner."""

    def mixed(number: int) -> int:
        return number * 0x5BD1E995 & 0xFFFFFFFF

    state, whole = 0x9747B28C ^ len(data), len(data) // 4 * 4
    for at in range(0, whole, 4):
        word = mixed(int.from_bytes(data[at : at + 4], "little"))
        state = mixed(state) ^ mixed(word ^ word >> 24)
    if whole < len(data):
        state = mixed(state ^ int.from_bytes(data[whole:], "little"))
    state = mixed(state ^ state >> 13)
    return state ^ state >> 15
