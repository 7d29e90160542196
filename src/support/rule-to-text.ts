import type * as ToText from 'rrule-temporal/totext' with { 'resolution-mode': 'import' }

/** An RFC 5545 rule with its DTSTART, in English. Few programs need the library, so it is loaded late. */
export function ruleToText(rule: string): string {
  const { toText } = require('rrule-temporal/totext') as typeof ToText
  return toText(rule, 'en', { excludeTzAbbreviation: true })
}
