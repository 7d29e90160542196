import { once } from 'node:events'
import { createServer } from 'node:net'
import { freePorts, isFree, LOOPBACK } from '../../src/local-kafka/ports'

test('a free port goes to nobody who asks for any port, and can still be taken by its number', async () => {
  const ports = await freePorts(100)
  const givenAway = []
  for (let count = 0; count < 1500; count++) {
    const server = createServer().listen(0, LOOPBACK)
    await once(server, 'listening')
    if (ports.includes(server.address().port)) givenAway.push(server.address().port)
    await once(server.close(), 'close')
  }
  expect(givenAway).toEqual([])
  expect(await Promise.all(ports.map(isFree))).toEqual(Array(100).fill(true))
})
