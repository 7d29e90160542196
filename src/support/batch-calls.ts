/**
 * Combines the calls made in one turn of the event loop into one call of `run`, whose result they share. A caller never
 * joins a `run` that has already started, so a result is never older than the call that asked for it.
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
