// Splits an iCalendar file into its events. Values stay as they were written: ical.js would misread some that real
// programs write, such as a date with no VALUE=DATE, and its errors do not say which event is at fault.
import { InvalidValue, quote } from '../../support/invalid-value'
import { messageOf } from '../../support/logger'
import { ical } from './libraries'

export interface Property {
  value: string
  /** By their names in lower case. */
  parameters: Partial<Record<string, string>>
}

/** A block from a BEGIN line to its END line. */
export class Component {
  /** Of a calendar: the VTIMEZONE blocks, by their TZID. */
  readonly timezones = new Map<string | undefined, Component>()
  /** Of a VTIMEZONE, which ical.js reads as a whole: all its lines. */
  readonly lines: string[] = []
  private readonly properties = new Map<string, Property[]>()

  constructor(
    readonly name: string,
    readonly line: number,
    readonly parent: Component | undefined,
  ) {}

  /** Leaves out a property with no value, such as the `RRULE:` of an event that does not repeat. */
  add(name: string, property: Property): void {
    if (!this.properties.has(name)) this.properties.set(name, [])
    if (property.value !== '') this.properties.get(name)!.push(property)
  }

  all(name: string): Property[] {
    return this.properties.get(name) ?? []
  }

  first(name: string): Property | undefined {
    return this.all(name)[0]
  }

  /** The first such property's value, with its escapes undone. */
  text(name: string): string | undefined {
    return this.first(name)?.value.replace(/\\(.)/g, (_, letter: string) => (/n/i.test(letter) ? '\n' : letter))
  }
}

/** Tells ical.js to convert no values. */
const NO_VALUE_TYPES = { value: {}, param: {}, property: {}, propertyGroups: false }

/** The `parent` of each event is its calendar. */
export function eventsIn(text: string): Component[] {
  if (!/^\s*BEGIN:VCALENDAR/i.test(text)) {
    throw new InvalidValue('it is not an iCalendar file: that begins with BEGIN:VCALENDAR')
  }
  const events: Component[] = []
  const open: Component[] = []
  for (const { line, content } of unfoldedLines(text)) {
    const [name, property] = propertyOf(content, line)
    const blockName = property.value.toUpperCase()
    if (name === 'BEGIN') open.push(new Component(blockName, line, open.at(-1)))
    const current = open.at(-1)
    if (!current) throw new InvalidValue(`line ${line}: it is outside the calendar`)
    if (open[1]?.name === 'VTIMEZONE') open[1].lines.push(content)
    if (name !== 'END') current.add(name, property)
    else if (blockName !== current.name) throw neverEnded(current)
    else if (open.pop()!.name === 'VEVENT') events.push(current)
    else if (current.name === 'VTIMEZONE') current.parent?.timezones.set(current.text('TZID'), current)
  }
  if (open.length > 0) throw neverEnded(open.at(-1)!)
  return events
}

/** A line that begins with a space or a tab continues the line before it. */
function* unfoldedLines(text: string): Generator<{ line: number; content: string }> {
  let line = 1
  for (const folded of text.split(/\n(?![ \t])/)) {
    const content = folded.replace(/\n[ \t]/g, '').trim()
    if (content !== '') yield { line, content }
    line += folded.split('\n').length
  }
}

function propertyOf(content: string, line: number): [name: string, property: Property] {
  // ical.js does not take these two for properties.
  const [, boundary, blockName] = /^(BEGIN|END):\s*(.*)$/i.exec(content) ?? []
  if (boundary) return [boundary.toUpperCase(), { value: blockName!, parameters: {} }]
  try {
    const parsed = ical.parse.property(content, NO_VALUE_TYPES) as [string, Property['parameters'], string, string]
    const [name, parameters, , value] = parsed
    return [name.toUpperCase(), { value: value.trim(), parameters }]
  } catch {
    throw new InvalidValue(
      `line ${line}: ${quote(content)} is not like NAME:VALUE. A continued line begins with a space`,
    )
  }
}

function neverEnded({ name, line }: Component): InvalidValue {
  return new InvalidValue(`line ${line}: BEGIN:${name} has no END:${name}. Has the file been cut short?`)
}

/** An event as a message names it. */
export function nameOf(event: Component): string {
  const title = event.text('SUMMARY') ?? event.text('UID')
  return `the event ${title === undefined ? '' : `${quote(title)} `}on line ${event.line}`
}

/** Names the event in any error, also in one that a library throws. */
export function inEvent<Result>(event: Component, read: () => Result): Result {
  try {
    return read()
  } catch (error) {
    throw new InvalidValue(`${nameOf(event)}: ${messageOf(error)}`)
  }
}
