/**
 * Turns calls that are made in the same turn of the event loop into one call of `run`, which returns a result for all
 * of them. No caller joins a call that has begun, so each result is at least as new as the question.
 */
export function batchCalls<Item, Result>(run: (items: Item[]) => Promise<Result>): (item: Item) => Promise<Result> {
  let next: { items: Item[]; result: Promise<Result> } | null = null
  return (item) => {
    if (!next) {
      const items: Item[] = []
      const result = new Promise((resolve) => setImmediate(resolve)).then(() => {
        next = null
        return run(items)
      })
      next = { items, result }
    }
    next.items.push(item)
    return next.result
  }
}
