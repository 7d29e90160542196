import type { Names } from '../protocol/names'

/** In a pattern, `*` stands for any text and `?` for one character. No pattern opens our own topics, or Kafka's. */
export function targetRule(patterns: readonly string[], names: Names): (topic: string) => boolean {
  const expressions = patterns.map((pattern) => {
    const source = pattern.replace(/\W/g, (sign) => (sign === '*' ? '.*' : sign === '?' ? '.' : `\\${sign}`))
    return new RegExp(`^${source}$`)
  })
  return (topic) => !names.isReserved(topic) && expressions.some((expression) => expression.test(topic))
}
