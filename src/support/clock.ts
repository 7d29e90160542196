import { messageOf } from './logger'

/** Time, as something that a simulation can replace. */
export interface Clock {
  /** Epoch milliseconds. It can jump either way. */
  now(): number
  /** Whole milliseconds from an arbitrary start. It never jumps. */
  uptimeMs(): number
  /** Calls back once, and returns a function that cancels. */
  after(delayMs: number, callback: () => void): () => void
}

/** setTimeout fires at once if the delay is longer than this. */
const TIMEOUT_MAX_MS = 2 ** 31 - 1

export const systemClock: Clock = {
  now: () => Date.now(),
  uptimeMs: () => Math.floor(performance.now()),
  after(delayMs, callback) {
    let timer: NodeJS.Timeout
    const arm = (remainingMs: number): void => {
      timer =
        remainingMs > TIMEOUT_MAX_MS
          ? setTimeout(arm, TIMEOUT_MAX_MS, remainingMs - TIMEOUT_MAX_MS)
          : setTimeout(callback, Math.max(remainingMs, 0))
    }
    arm(delayMs)
    return () => clearTimeout(timer)
  },
}

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(delayMs: number, signal?: AbortSignal, clock: Clock = systemClock): Promise<void> {
  if (signal?.aborted) return Promise.resolve()
  return new Promise((resolve) => {
    const finish = (): void => {
      cancel()
      signal?.removeEventListener('abort', finish)
      resolve()
    }
    const cancel = clock.after(delayMs, finish)
    signal?.addEventListener('abort', finish)
  })
}

/** Resolves to what the work gives, to its error, or to null once the time is up. It never rejects. */
export function within<Result>(timeoutMs: number, work: Promise<Result>): Promise<Result | Error | null> {
  return new Promise((resolve) => {
    const cancel = systemClock.after(timeoutMs, () => resolve(null))
    void work.then(resolve, (error: unknown) => resolve(new Error(messageOf(error)))).finally(cancel)
  })
}
