/** A bug in duewheel or damage to its state: never something that a user's input can cause. */
export class BrokenInvariant extends Error {
  override readonly name = 'BrokenInvariant'
}

export function invariant(condition: unknown, expectation: string): asserts condition {
  if (!condition) throw new BrokenInvariant(`expected that ${expectation}`)
}
