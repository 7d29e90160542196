import { once } from 'node:events'
import { connect, createServer } from 'node:net'

const LOOPBACK = '127.0.0.1'

/** Stands between clients and one broker, on loopback, and can spoil what passes. */
export class Proxy {
  /** `requests` and `answers`: how long each is held up. Infinity drops them. */
  delaysMs = { requests: 0, answers: 0 }
  #sockets = new Set()

  async listen(port, targetPort) {
    this.server = createServer((client) => {
      const broker = connect(targetPort, LOOPBACK)
      this.#relay(client, broker, 'requests')
      this.#relay(broker, client, 'answers')
    }).listen(port, LOOPBACK)
    await once(this.server, 'listening')
    return this
  }

  cut() {
    for (const socket of this.#sockets) socket.destroy()
  }

  close() {
    this.server.close()
    this.cut()
  }

  /** What is delayed still arrives, in order, even if its sender has hung up by then. */
  #relay(from, to, direction) {
    let queue = Promise.resolve()
    let hasHole = false
    const inTurn = (action, delayMs = 0) => {
      const delay = delayMs > 0 && new Promise((resolve) => setTimeout(resolve, delayMs))
      queue = Promise.all([queue, delay]).then(action)
    }
    this.#sockets.add(from.setNoDelay(true))
    from.on('error', () => {})
    from.on('data', (bytes) => {
      hasHole ||= this.delaysMs[direction] === Infinity
      if (!hasHole) inTurn(() => to.write(bytes), this.delaysMs[direction])
    })
    from.on('close', () => {
      this.#sockets.delete(from)
      inTurn(() => to.destroySoon())
    })
  }
}
