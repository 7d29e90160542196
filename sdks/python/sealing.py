"""A client and a worker with a codec. test/ecosystem/sdks.test.ts checks what it prints, and what Kafka gets."""

import base64
import json
import threading

from duewheel import Client, CodecError, JobFailed, WaitForCallback, Worker


class Sealing:
    def encode(self, value, job_id, kind):
        return {"for": f"{kind} of {job_id}", "sealed": base64.b64encode(json.dumps(value).encode()).decode()}

    def decode(self, value, job_id, kind):
        if value["for"] != f"{kind} of {job_id}":
            raise ValueError("it is not sealed")
        return json.loads(base64.b64decode(value["sealed"]))


class Counting(Sealing):
    count = 0

    def encode(self, value, job_id, kind):
        self.count += 1
        return self.count


client, worker = Client(codec=Sealing()), Worker(codec=Sealing())


@worker.handler("first")
def first(job):
    if job.callback is None:
        job.checkpoint("plain checkpoint")
        raise WaitForCallback(60)
    job.follow_up(job_id="b", type="second", payload="plain follow-up", after=["a"])
    return f"{job.payload}, {job.last_checkpoint}, {job.callback}"


@worker.handler("second")
async def second(job):
    return f"{job.results['a']}, {job.payload}"


working = threading.Thread(target=worker.run)
working.start()
client.schedule("first", "plain payload", job_id="a")
client.callback("a", "plain callback")
client.result("a")
print(client.result("b"))
print(client.get("a")["payload"])
Client().schedule("first", {"for": "nobody"}, job_id="bad", max_attempts=2, backoff={"initial": "10ms"})
try:
    client.result("bad")
except JobFailed as error:
    print(error.job["end_code"], error.job["attempts"])
try:
    client.get("bad")
except CodecError as error:
    print(error.code)
try:
    Client(codec=Counting()).schedule("first", 1, job_id="twice")
except ValueError:
    print("unrepeatable")
worker.stop()
working.join()
