// JSON.parse rewrites numbers (9007199254740993, 1.10), so payloads are cut out of the text instead. Unless they say
// otherwise, these functions expect valid JSON. On other text they still terminate, but the result is meaningless.

const QUOTE = 0x22
const BACKSLASH = 0x5c
const COMMA = 0x2c

const isOpening = (code: number): boolean => code === 0x7b || code === 0x5b
const isClosing = (code: number): boolean => code === 0x7d || code === 0x5d

/** A value inside an object or an array, as it was written. */
export interface RawMember {
  /** Empty in an array. */
  name: string
  text: string
  /** The value's nesting depth: 0 for a string or a number. */
  depth: number
}

/** The members of a JSON object, or the elements of a JSON array. */
export function rawMembers(json: string): RawMember[] {
  const members: RawMember[] = []
  let at = json.length - json.trimStart().length
  const isObject = json[at] === '{'
  while (at < json.length && !isClosing(json.charCodeAt(at))) {
    let name = ''
    if (isObject) {
      const nameStart = json.indexOf('"', at)
      if (nameStart < 0) break
      const nameEnd = endOfString(json, nameStart)
      name = unquote(json.slice(nameStart, nameEnd))
      at = Math.max(nameEnd, json.indexOf(':', nameEnd))
    }
    const { end, depth } = scanValue(json, at + 1)
    const text = json.slice(at + 1, end).trim()
    if (text !== '') members.push({ name, text, depth })
    at = end
  }
  return members
}

/** How many objects and arrays deep a value goes. */
export function depthOf(json: string): number {
  return scanValue(json, 0).depth
}

/** Whether two texts differ at most in white space, escapes and the order of object members. */
export function isSameJson(left: string, right: string): boolean {
  return left === right || canonical(left) === canonical(right)
}

/**
 * A canonical form for comparing and hashing JSON, which ignores white space, escapes and member order. It is not JSON.
 */
export function canonical(json: string): string {
  // Each token is read once. Splitting the text into members, level by level, would read it once for each level.
  const tokens = /[[\]{}"]|[^\s,:[\]{}"]+/g
  const next = (): string => {
    const [token = ']'] = tokens.exec(json) ?? []
    if (token !== '"') return token
    const start = tokens.lastIndex - 1
    tokens.lastIndex = endOfString(json, start)
    return JSON.stringify(unquote(json.slice(start, tokens.lastIndex)))
  }
  const valueFrom = (first: string): string => {
    if (first !== '[' && first !== '{') return first
    const members: { name: string; value: string }[] = []
    let text = first
    for (let token = next(); token !== ']' && token !== '}'; token = next()) {
      if (first === '[') text += `${valueFrom(token)},`
      else members.push({ name: token, value: valueFrom(next()) })
    }
    members.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)))
    for (const { name, value } of members) text += `${name}${value},`
    return `${text})`
  }
  return valueFrom(next())
}

/**
 * Yields each array element's position and unvalidated text. Yields null and stops if the text cannot be an array.
 * Accepts any text that begins with a bracket, even invalid JSON.
 */
export function* arrayElements(json: string): Generator<{ start: number; text: string } | null> {
  if (/^\[\s*]$/.test(json)) return
  for (let start = 1; ;) {
    const { end } = scanValue(json, start)
    const isLast = end === json.length - 1 && json[end] === ']'
    if (!isLast && json[end] !== ',') {
      yield null
      return
    }
    yield { start, text: json.slice(start, end) }
    if (isLast) return
    start = end + 1
  }
}

function unquote(quoted: string): string {
  return quoted.includes('\\') ? (JSON.parse(quoted) as string) : quoted.slice(1, -1)
}

export interface ScannedValue {
  /** Where the value ends, or the text's length if the text ends first. */
  end: number
  /** The value's nesting depth. */
  depth: number
  /** How many objects and arrays are still open at `end`. */
  open: number
  /** If the text ends inside a string, the position where that string begins. Otherwise -1. */
  openStringAt: number
}

/**
 * Finds the comma or bracket that follows the value at `start`. It takes any text. To go on with a value that began
 * in an earlier piece of text, pass the `open` that the earlier piece ended with.
 */
export function scanValue(json: string, start: number, open = 0): ScannedValue {
  let depth = open
  for (let at = start; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (open === 0 && (code === COMMA || isClosing(code) || (depth > 0 && isOpening(code)))) {
      return { end: at, depth, open, openStringAt: -1 }
    }
    if (isOpening(code)) depth = Math.max(depth, ++open)
    else if (isClosing(code)) open--
    else if (code === QUOTE) {
      const stringEnd = endOfString(json, at)
      if (stringEnd > json.length) return { end: json.length, depth, open, openStringAt: at }
      at = stringEnd - 1
    }
  }
  return { end: Math.max(start, json.length), depth, open, openStringAt: -1 }
}

/** The position after the closing quote. It is past the text's end if there is none. */
function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0
    while (json.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return at + 1
  }
  return json.length + 1
}

/** Adds a member, whose value is JSON text already, to the text of an object that has other members. */
export function withRawMember(objectJson: string, name: string, valueJson: string): string {
  return `${objectJson.slice(0, -1)},"${name}":${valueJson}}`
}

/** The same for any object, which may have that member already. */
export function withRawMemberReplaced(objectJson: string, name: string, valueJson: string): string {
  const members = [...rawMembers(objectJson).filter((other) => other.name !== name), { name, text: valueJson }]
  return `{${members.map((member) => `${JSON.stringify(member.name)}:${member.text}`).join()}}`
}

/** The text of an object's member. If it is there twice, the last counts, as for JSON.parse. */
export function rawMember(objectJson: string, wanted: string): string | undefined {
  return rawMembers(objectJson).findLast(({ name }) => name === wanted)?.text
}

/** Pretty-prints JSON, keeping every number exactly as it was written. */
export function indented(json: string, margin = ''): string {
  const members = isOpening(json.charCodeAt(0)) ? rawMembers(json) : []
  if (members.length === 0) return json
  const inner = `${margin}  `
  const lines = members.map(
    ({ name, text }) => `${inner}${json[0] === '{' ? `${JSON.stringify(name)}: ` : ''}${indented(text, inner)}`,
  )
  return `${json[0]}\n${lines.join(',\n')}\n${margin}${json.at(-1)}`
}
