// Holiday feeds also list days on which people work, such as Valentine's Day, and mark each event with its kind.
import { groupBy } from '../../support/group-by'
import { InvalidValue } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import type { Component } from './components'

const APPLE_KIND = 'X-APPLE-SPECIAL-DAY'
const GOOGLE_HOLIDAY_UID = /^\d{8}_\w+@google\.com$/
const UNMARKED = 'unmarked'
/** Apple marks a weekend day that is worked in exchange for a holiday. The others are Google's "observance". */
const WORKING_KIND = /^(ALTERNATE-WORKDAY|Observances?( in .*)?|기념일|祭日|Gedenktag)$/i
/** In any language, Google's description of an observance goes on to say how to hide it: "Google Calendar Settings > …". */
const GOOGLE_OBSERVANCE_HINT = /\n.*Google.*>/
const KINDS_LISTED_MAX = 30

function kindOf(event: Component): string {
  const [description, categories] = [event.text('DESCRIPTION')?.split('\n')[0]!.trim(), event.text('CATEGORIES')]
  const isKindDescribed = isFromGoogleFeed(event) || WORKING_KIND.test(description ?? '')
  return event.text(APPLE_KIND) ?? (isKindDescribed ? description : (categories ?? description)) ?? UNMARKED
}

function isFromGoogleFeed(event: Component): boolean {
  return GOOGLE_HOLIDAY_UID.test(event.text('UID') ?? '')
}

function isWorkingDay(event: Component): boolean {
  const hasHint = isFromGoogleFeed(event) && GOOGLE_OBSERVANCE_HINT.test(event.text('DESCRIPTION') ?? '')
  return hasHint || WORKING_KIND.test(kindOf(event))
}

/**
 * Picks the events that close the calendar: those of the chosen kinds, or else all but the known kinds of working day.
 * The notes tell the user what was decided for them.
 */
export function pickByKind(
  events: readonly Component[],
  chosenKinds: readonly string[] | undefined,
): { picked: Component[]; notes: string[] } {
  const chosen = chosenKinds && new Set(chosenKinds.map((kind) => kind.toLowerCase()))
  const isPicked = (event: Component): boolean => chosen?.has(kindOf(event).toLowerCase()) ?? !isWorkingDay(event)
  const [picked, leftOut] = [events.filter(isPicked), events.filter((event) => !isPicked(event))]
  const notes = leftOut.length > 0 ? [`left out these kinds of day: ${listOfKinds(leftOut)}`] : []
  const kindCount = new Set(picked.map(kindOf)).size
  if (chosen || kindCount < 2) return { picked, notes }

  const advice = `${listOfKinds(picked)}. Name each kind that closes the calendar with --ics-kind`
  if (events.some((event) => isFromGoogleFeed(event) || event.first(APPLE_KIND))) {
    throw new InvalidValue(`it has several kinds of day, which may not all be days off: ${advice}`)
  }
  // In any other file, the descriptions may be no more than remarks.
  return { picked, notes: [...notes, `took all of these as days off: ${advice}, if not all of them do`] }
}

export function kindsIn(events: readonly Component[]): string[] {
  return [...new Set(events.map(kindOf))]
}

function listOfKinds(events: readonly Component[]): string {
  const kinds = Array.from(
    groupBy(events, kindOf),
    ([kind, { length }]) => `${JSON.stringify(kind)} (${counted(length, 'event')})`,
  )
  const rest = kinds.length > KINDS_LISTED_MAX ? [`${kinds.length - KINDS_LISTED_MAX} more`] : []
  return [...kinds.slice(0, KINDS_LISTED_MAX), ...rest].join(', ')
}
