import type { Names } from '../protocol/names'

/**
 * In a pattern, `*` matches any text and `?` one character. The namespace's and Kafka's own topics are never allowed.
 */
export function targetRule(patterns: readonly string[], names: Names): (topic: string) => boolean {
  const isNamed = globRule(patterns)
  return (topic) => !names.isReserved(topic) && isNamed(topic)
}

/** Whether a name fits any of the patterns, in which `*` stands for any text and `?` for any character. */
export function globRule(patterns: readonly string[]): (name: string) => boolean {
  const expressions = patterns.map((pattern) => {
    const source = pattern.replace(/\W/g, (sign) => (sign === '*' ? '.*' : sign === '?' ? '.' : `\\${sign}`))
    return new RegExp(`^${source}$`)
  })
  return (name) => expressions.some((expression) => expression.test(name))
}
