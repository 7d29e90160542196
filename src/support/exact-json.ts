// Payloads and results as JavaScript values. An integer that a number cannot safely hold is a BigInt, in both directions.
import { isInteger, parse, stringify } from 'lossless-json'

/** As `JSON.parse`, which is much faster than the library, and so is tried first. */
export function parseExact(json: string): unknown {
  const value: unknown = JSON.parse(json)
  return mayBeRounded(value) ? parse(json, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) : value
}

/** A rounded integer is still beyond the safe ones. Searching the text for long integers cost a worker a seventh more. */
function mayBeRounded(root: unknown): boolean {
  for (const values = [root]; values.length > 0;) {
    const value = values.pop()
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) return true
    if (typeof value === 'object' && value !== null) for (const member of Object.values(value)) values.push(member)
  }
  return false
}

function parseNumber(text: string): number | bigint {
  const number = Number(text)
  return Number.isSafeInteger(number) || !isInteger(text) ? number : BigInt(text)
}

/** As `JSON.stringify`, but it writes a BigInt as an integer. Undefined for what JSON has no text for, such as a function. */
export function stringifyExact(value: unknown): string | undefined {
  try {
    return JSON.stringify(value)
  } catch (error) {
    if (!String(error).includes('BigInt')) throw error
    return stringify(value)
  }
}
