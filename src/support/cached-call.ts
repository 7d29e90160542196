import { systemClock } from './clock'

/** Callers share a call that is in progress, and reuse its result for `freshMs` afterwards. */
export function cachedCall<Answer>(freshMs: number, ask: () => Promise<Answer>): () => Promise<Answer> {
  let latest: Promise<Answer>
  let staleAtMs = 0
  return () => {
    if (systemClock.uptimeMs() < staleAtMs) return latest
    staleAtMs = Infinity
    latest = ask().finally(() => {
      staleAtMs = systemClock.uptimeMs() + freshMs
    })
    return latest
  }
}
