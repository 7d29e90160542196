import { HOUR_MS } from '../../model/time/duration'

const REMEMBERED_MS = HOUR_MS
const REMEMBERED_MAX = 100

export class ServerLeft extends Error {}

/** The servers that have lately left the group. Kafka forgets one within seconds, and an operator who looks later should still see it. */
export class Departures {
  private readonly leftAt = new Map<string, number>()
  private readonly calls = new Set<{ url: string; fail: (error: ServerLeft) => void }>()

  note(before: readonly string[], after: readonly string[], now: number): void {
    for (const url of before) if (!after.includes(url)) this.leftAt.set(url, now)
    for (const url of after) this.leftAt.delete(url)
    for (const url of [...this.leftAt.keys()].slice(0, -REMEMBERED_MAX)) this.leftAt.delete(url)
    for (const { url, fail } of this.calls) {
      if (before.includes(url) && !after.includes(url)) fail(new ServerLeft(`the server at ${url} has left the group`))
    }
  }

  /** A frozen server never answers, so a call to it fails as soon as the server has lost its shards. */
  unlessLeft<Answer>(url: string, answer: Promise<Answer>): Promise<Answer> {
    return new Promise((resolve, fail) => {
      const call = { url, fail }
      this.calls.add(call)
      void answer.then(resolve, fail).finally(() => this.calls.delete(call))
    })
  }

  /**
   * When each server that is still away has left, by its URL. `recorded` is what the config topic has, which outlasts a
   * restart of the servers that saw it leave.
   */
  recent(recorded: Record<string, number>, present: readonly string[], now: number): Record<string, number> {
    const all = Object.entries({ ...recorded, ...Object.fromEntries(this.leftAt) })
    const away = all.filter(([url, at]) => now - at < REMEMBERED_MS && !present.includes(url))
    return Object.fromEntries(away.slice(-REMEMBERED_MAX))
  }
}
