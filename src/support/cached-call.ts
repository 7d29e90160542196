import { systemClock } from './clock'

/** Callers share an answer that is on its way, and one that has just come. */
export function cachedCall<Answer>(freshMs: number, ask: () => Promise<Answer>): () => Promise<Answer> {
  let latest: Promise<Answer>
  let staleAtMs = 0
  return () => {
    if (systemClock.uptimeMs() < staleAtMs) return latest
    staleAtMs = Infinity
    return (latest = ask().finally(() => (staleAtMs = systemClock.uptimeMs() + freshMs)))
  }
}
