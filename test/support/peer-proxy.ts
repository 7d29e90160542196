import { once } from 'node:events'
import { createServer, request } from 'node:http'

const LOOPBACK = '127.0.0.1'

/**
 * Stands in front of one server's HTTP, on loopback, at the URL that the server advertises. It tells callers apart by
 * the URL in their User-Agent, so it can cut one other server off and let the rest through.
 */
export class PeerProxy {
  /** By the caller's URL: `refuse` hangs up on that caller's requests, and `drop` never answers them. */
  cuts = new Map()

  async listen(targetPort) {
    this.server = createServer((call, answer) => {
      const { method, url: path, headers } = call
      const cut = this.cuts.get(/^duewheel-server \((.*)\)$/.exec(headers['user-agent'])?.[1])
      if (cut) return void (cut === 'refuse' && answer.destroy())
      const forwarded = request({ host: LOOPBACK, port: targetPort, method, path, headers }, (response) =>
        response.on('error', () => answer.destroy()).pipe(answer.writeHead(response.statusCode, response.headers)),
      )
      call.pipe(forwarded).on('error', () => answer.destroy())
      answer.on('close', () => answer.writableFinished || forwarded.destroy())
    }).listen(0, LOOPBACK)
    await once(this.server, 'listening')
    this.url = `http://${LOOPBACK}:${this.server.address().port}`
    return this
  }

  close() {
    this.server.close()
    this.server.closeAllConnections()
  }
}
