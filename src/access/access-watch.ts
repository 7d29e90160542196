import { readFileSync, statSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { LIMITS } from '../model/limits'
import { InvalidValue } from '../support/invalid-value'
import { type Logger, messageOf } from '../support/logger'
import { type AccessRules, readAccessRules } from './access-file'

const POLL_MS = 400

/** The access file's last good rules. It polls, because Kubernetes replaces a mounted file in a way that no watcher sees. */
export class AccessWatch {
  rules: AccessRules
  /** Why the file as it is now is not in force. */
  fault: string | null = null
  private judged: string
  private lastSeen: string
  private readonly timer: NodeJS.Timeout

  /** Throws an InvalidValue if the file is bad. */
  constructor(
    private readonly path: string,
    private readonly logger: Logger,
  ) {
    try {
      refuseOversized(statSync(path).size)
      this.lastSeen = this.judged = textOf(readFileSync(path))
      this.rules = readAccessRules(this.judged)
    } catch (error) {
      throw new InvalidValue(`--access ${path}: ${causeOf(error)}`)
    }
    this.timer = setInterval(() => void this.poll(), POLL_MS).unref()
  }

  close(): void {
    clearInterval(this.timer)
  }

  private async poll(): Promise<void> {
    const read = await readFile(this.path)
      .then(textOf)
      .catch((error: Error) => error)
    const seen = String(read)
    // A file that is half written can be valid, and lack the `types` of its last entry. So it must stand still first.
    const isSettled = seen === this.lastSeen
    this.lastSeen = seen
    if (!isSettled || seen === this.judged) return
    this.judged = seen
    try {
      if (typeof read !== 'string') throw read
      this.rules = readAccessRules(read)
      this.fault = null
      this.logger.info({ tokens: this.rules.tokens.size }, `read ${this.path} again`)
    } catch (error) {
      this.fault = causeOf(error)
      this.logger.error({}, `${this.path} is refused, so its last good version stays in force: ${this.fault}`)
    }
  }
}

function textOf(bytes: Buffer): string {
  refuseOversized(bytes.length)
  if (bytes.includes(0)) throw new InvalidValue('it is not UTF-8 text, and may be UTF-16: save it as UTF-8')
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n')
}

function refuseOversized(bytes: number): void {
  if (bytes > LIMITS.accessFileBytes) throw new InvalidValue(`it is over ${LIMITS.accessFileBytes} bytes`)
}

function causeOf(error: unknown): string {
  const { syscall, code } = error as NodeJS.ErrnoException
  return syscall ? `it cannot be read (${code})` : messageOf(error)
}
