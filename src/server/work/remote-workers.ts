import { LEASE_MS } from '../../claiming/lease'
import { systemClock } from '../../support/clock'

/** What a server hears about a type's attempts from the server that took their reports. */
export interface AttemptNews {
  /** Tokens. */
  alive: string[]
  ended: string[]
  /** The names of the workers that sent them. */
  workers: string[]
  host: string
}

/**
 * One type's workers over HTTP, and the attempts that they run. Each is forgotten when its lease would run out. Nothing
 * here needs to outlive the server: the next one hears of it all again with the next heartbeats.
 */
export class RemoteWorkers {
  /** By token, in the order of their deadlines. */
  private readonly attempts = new Map<string, number>()
  private readonly workers = new Map<string, { host: string; seenAtMs: number }>()

  get runningCount(): number {
    return this.attempts.size
  }

  list(): { name: string; host: string }[] {
    return Array.from(this.workers, ([name, { host }]) => ({ name, host }))
  }

  has(token: string): boolean {
    return this.attempts.has(token)
  }

  noteAlive(token: string): void {
    this.attempts.delete(token)
    this.attempts.set(token, systemClock.uptimeMs() + LEASE_MS)
  }

  noteEnded(token: string): void {
    this.attempts.delete(token)
  }

  noteWorker(name: string, host: string): void {
    this.workers.set(name, { host, seenAtMs: systemClock.uptimeMs() })
  }

  forgetWorker(name: string): void {
    this.workers.delete(name)
  }

  forgetSilent(): void {
    const uptimeMs = systemClock.uptimeMs()
    for (const [token, deadlineMs] of this.attempts) {
      if (deadlineMs > uptimeMs) break
      this.attempts.delete(token)
    }
    for (const [name, { seenAtMs }] of this.workers) if (uptimeMs - seenAtMs > LEASE_MS) this.workers.delete(name)
  }
}
