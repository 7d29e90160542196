import { once } from 'node:events'
import { connect, createServer } from 'node:net'

const LEAVE_GROUP = 13
const API_VERSIONS = 18
const DESCRIBE_CONFIGS = 32
const GROUP_AUTHORIZATION_FAILED = 30

/** The answer of a broker whose ACLs refuse this LeaveGroup request. */
function refusalOf(request) {
  const answer = Buffer.alloc(18)
  answer.writeInt32BE(answer.length - 4)
  request.copy(answer, 4, 8, 12)
  answer.writeInt16BE(GROUP_AUTHORIZATION_FAILED, 12)
  return answer
}

function onFrames(socket, onFrame) {
  let pending = Buffer.alloc(0)
  socket
    .on('error', () => {})
    .on('data', (bytes) => {
      pending = Buffer.concat([pending, bytes])
      for (
        let size;
        pending.length >= 4 && pending.length >= (size = 4 + pending.readInt32BE());
        pending = pending.subarray(size)
      ) {
        onFrame(pending.subarray(0, size))
      }
    })
}

/**
 * A proxy on loopback that makes a real broker look like one with older APIs, and with no `delete.retention.ms`.
 * `versionsMax` maps API keys to versions. As real brokers do, it hangs up on a request that is too new.
 * Set its `refusesLeaving` to have it refuse LeaveGroup.
 */
export async function olderBroker(port, brokerPort, versionsMax) {
  const server = createServer((client) => {
    const broker = connect(brokerPort, '127.0.0.1')
    const keys = []
    onFrames(client, (request) => {
      const [key, version] = [request.readInt16BE(4), request.readInt16BE(6)]
      if (version > versionsMax[key]) return void client.destroy()
      if (key === LEAVE_GROUP && server.refusesLeaving) return void client.write(refusalOf(request))
      keys.push(key)
      broker.write(request)
    })
    onFrames(broker, (answer) => {
      const key = keys.shift()
      for (let index = 0; key === API_VERSIONS && index < answer.readInt32BE(10); index++) {
        const at = 14 + 6 * index
        answer.writeInt16BE(
          Math.min(answer.readInt16BE(at + 4), versionsMax[answer.readInt16BE(at)] ?? Infinity),
          at + 4,
        )
      }
      const setting = key === DESCRIBE_CONFIGS ? answer.indexOf('delete.retention.ms') : -1
      if (setting >= 0) answer.write('hidden', setting)
      client.write(answer)
    })
    client.on('close', () => broker.destroy())
    broker.on('close', () => client.destroy())
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return server
}
