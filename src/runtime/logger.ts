/** The part of pino's interface that duewheel uses. Payloads and secrets are never logged. */
export interface Logger {
  info(details: object, message: string): void
  warn(details: object, message: string): void
  error(details: object, message: string): void
}

/** What the library uses unless it is given a logger: silent, but for trouble. */
export const stderrLogger: Logger = {
  info: () => undefined,
  warn: (details, message) => console.warn(`duewheel: ${message}`, JSON.stringify(details)),
  error: (details, message) => console.error(`duewheel: ${message}`, JSON.stringify(details)),
}

/** Words for anything that can be thrown. It never throws itself. */
export function messageOf(error: unknown): string {
  try {
    const said = (error as Partial<Error> | null | undefined)?.message || (error instanceof Error ? error.name : error)
    return typeof said === 'object' && said !== null ? String(JSON.stringify(said)) : String(said)
  } catch {
    return 'an error that cannot be put into words'
  }
}

/** A condition that can last, such as an outage. It is logged when it begins and when it ends, not on every try. */
export class Trouble {
  private isOngoing = false

  constructor(
    private readonly logger: Logger,
    private readonly subject: string,
    private readonly details: object = {},
  ) {}

  report(error: unknown): void {
    if (!this.isOngoing) {
      this.logger.warn(this.details, `${this.subject} is held up, and will keep trying: ${messageOf(error)}`)
    }
    this.isOngoing = true
  }

  clear(): void {
    if (this.isOngoing) this.logger.info(this.details, `${this.subject} works again`)
    this.isOngoing = false
  }
}

/** Counts something that can happen a million times, and logs the 1st, the 10th, the 100th and so on. */
export class Tally {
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
