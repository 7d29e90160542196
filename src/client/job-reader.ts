import { sleep, systemClock } from '../runtime/clock'
import { callHttp, jobPath } from '../runtime/http-call'
import { messageOf } from '../runtime/logger'
import { UnavailableError } from './errors'
import type { Link } from './link'
import { type Job, readJob } from './views'

const RETRY_DELAY_MS = 200
/** Longer than a server waits for its shard, and short enough to try another server after a frozen one. */
const TRY_TIMEOUT_MS = 7000

/** Reads jobs over HTTP. Unless told a URL, it finds the servers in their group's metadata. */
export class JobReader {
  private urls: string[] = []
  private turn = 0

  constructor(
    private readonly link: Link,
    private readonly fixedUrl: string | undefined,
  ) {}

  async read(jobId: string): Promise<Job | null> {
    const { closed, timeoutMs } = this.link
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    for (;;) {
      closed.throwIfAborted()
      try {
        return await this.ask(
          await this.nextUrl(),
          jobId,
          Math.max(1, Math.min(deadlineMs - systemClock.uptimeMs(), TRY_TIMEOUT_MS)),
        )
      } catch (error) {
        this.urls = []
        if (systemClock.uptimeMs() + RETRY_DELAY_MS >= deadlineMs) {
          throw new UnavailableError(`the job could not be read: ${messageOf(error)}`, false, { cause: error })
        }
        await sleep(RETRY_DELAY_MS, closed)
      }
    }
  }

  private async ask(url: string, jobId: string, timeoutMs: number): Promise<Job | null> {
    const { status, body } = await callHttp(url, { method: 'GET', path: jobPath(jobId), timeoutMs })
    if (status === 200) return readJob(body)
    const { code, detail } = (body.startsWith('{') ? JSON.parse(body) : {}) as { code?: string; detail?: string }
    if (code === 'not_found') return null
    throw new Error(`the server answered ${status}${detail ? `: ${detail}` : ''}`)
  }

  private async nextUrl(): Promise<string> {
    if (this.fixedUrl !== undefined) return this.fixedUrl
    const { link } = this
    if (this.urls.length === 0) {
      const members = await link.within(link.admin.groupMetadata(link.names.serverGroup), false)
      this.urls = members.map((metadata) => (JSON.parse(String(metadata)) as { url: string }).url)
    }
    const url = this.urls[this.turn++ % this.urls.length]
    if (url === undefined) throw new Error(`no server of the namespace ${link.names.namespace} is running`)
    return url
  }
}
