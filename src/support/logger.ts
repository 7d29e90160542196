import { stringifyExact } from './exact-json'

/** The part of pino's interface that duewheel uses. Payloads and secrets are never logged. */
export interface Logger {
  info(details: object, message: string): void
  warn(details: object, message: string): void
  error(details: object, message: string): void
}

/** The library's default logger. It prints only warnings and errors. */
export const stderrLogger: Logger = {
  info: () => undefined,
  warn: (details, message) => console.warn(`duewheel: ${message}`, JSON.stringify(details)),
  error: (details, message) => console.error(`duewheel: ${message}`, JSON.stringify(details)),
}

export const SILENT_LOGGER: Logger = { info: () => undefined, warn: () => undefined, error: () => undefined }

/** The message of any thrown value. This function never throws. */
export function messageOf(error: unknown): string {
  try {
    const message =
      (error as Partial<Error> | null | undefined)?.message || (error instanceof Error ? error.name : error)
    return typeof message === 'object' && message !== null ? String(stringifyExact(message)) : String(message)
  } catch {
    return 'an error that cannot be put into words'
  }
}

/** A condition that can last, such as an outage. It is logged when it begins and when it ends, not on every try. */
export class OutageLog {
  /** Null while all is well. */
  cause: string | null = null

  constructor(
    private readonly logger: Logger,
    private readonly subject: string,
    private readonly details: object = {},
  ) {}

  report(error: unknown): void {
    if (this.cause === null) {
      this.logger.warn(this.details, `${this.subject} is held up, and will keep trying: ${messageOf(error)}`)
    }
    this.cause = messageOf(error)
  }

  clear(): void {
    if (this.cause !== null) this.logger.info(this.details, `${this.subject} works again`)
    this.cause = null
  }
}

/** Counts something that can happen a million times, and logs the 1st, the 10th, the 100th and so on. */
export class CountingLog {
  private count = 0
  private nextLogged = 1

  constructor(
    private readonly logger: Logger,
    private readonly message: string,
  ) {}

  add(details: object): void {
    if (++this.count < this.nextLogged) return
    this.nextLogged *= 10
    this.logger.warn({ ...details, count: this.count }, this.message)
  }
}

const LINES_PER_SECOND_MAX = 20

/** Logs events that are usually rare, up to a limit each second. After a flood, the next line counts those omitted. */
export class ThrottledLog {
  private second = 0
  private count = 0
  private omitted = 0

  constructor(private readonly logger: Logger) {}

  info(details: object, message: string): void {
    const second = Math.floor(performance.now() / 1000)
    if (second !== this.second) {
      this.second = second
      this.count = 0
    }
    this.count++
    if (this.count > LINES_PER_SECOND_MAX) {
      this.omitted++
      return
    }
    this.logger.info(this.omitted > 0 ? { ...details, omitted: this.omitted } : details, message)
    this.omitted = 0
  }
}
