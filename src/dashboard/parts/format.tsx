import type { JSX } from 'preact'
import { roughDuration, SECOND_MS } from '../../model/time/duration'
import { linkTo } from '../state/location'
import { zone } from '../state/preferences'

export const NOTHING = '–'

export function number(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 1 : 0 })
}

export function compact(value: number): string {
  return value.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 1 })
}

export function duration(ms: number | null | undefined): string {
  return ms == null ? NOTHING : roughDuration(Math.max(ms, 0)).replace(/(?<=[a-z])(?=\d)/, ' ')
}

export function zoneName(): string {
  return zone.value === 'UTC' ? 'UTC' : Intl.DateTimeFormat().resolvedOptions().timeZone
}

/** Swedish spells it as ISO 8601 does. */
export function dateAndTime(time: string | number): string {
  return new Date(time).toLocaleString('sv-SE', { timeZone: zoneName() })
}

export function distance(time: string | number): string {
  const aheadMs = new Date(time).getTime() - Date.now()
  if (Math.abs(aheadMs) < SECOND_MS) return 'now'
  return aheadMs > 0 ? `in ${duration(aheadMs)}` : `${duration(-aheadMs)} ago`
}

/** `bare` leaves out how far away it is. `isFull` adds the weekday and the zone. */
export function Time({ at, bare, isFull }: { at: string | null; bare?: boolean; isFull?: boolean }): JSX.Element {
  zone.use()
  if (at === null) return <span class="faint">{NOTHING}</span>
  return (
    <span>
      <time dateTime={at} title={at}>
        {isFull && `${new Date(at).toLocaleString('en-US', { weekday: 'short', timeZone: zoneName() })} `}
        {dateAndTime(at)}
      </time>{' '}
      {isFull && `${zoneName()} `}
      {!bare && <span class="faint whole">{distance(at)}</span>}
    </span>
  )
}

/** What is in quotes is the user's own text, such as a job's id. */
const QUOTED_OR_TIME = /("(?:[^"\\]|\\.)*"|(?<=\s)\d{4}-\d\d-\d\dT[\d:.]+Z)/

/** A server's sentence, with its times in the zone that all others are shown in. */
export function WithLocalTimes({ text }: { text: string }): JSX.Element {
  zone.use()
  const isTime = (part: string, index: number): boolean =>
    index % 2 === 1 && !Number.isNaN(Date.parse(part)) && !part.startsWith('"')
  return (
    <>
      {text.split(QUOTED_OR_TIME).map((part, index) =>
        isTime(part, index) ? (
          <time dateTime={part} title={part}>
            {dateAndTime(part)}
          </time>
        ) : (
          part
        ),
      )}
    </>
  )
}

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'plain'

const TONES: Partial<Record<string, Tone>> = {
  succeeded: 'good',
  running: 'busy',
  queued: 'warn',
  paused: 'warn',
  failed: 'bad',
  timed_out: 'bad',
  lost: 'bad',
}

export function toneOf(state: string): Tone {
  return TONES[state.toLowerCase()] ?? 'plain'
}

export function Badge({ text, tone = toneOf(text) }: { text: string; tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{text.toLowerCase().replaceAll('_', ' ')}</span>
}

/** A zero steps back, so that what is not zero stands out. */
export function Count({ value, href, tone }: { value: number; href?: string; tone?: Tone }): JSX.Element {
  if (value === 0) return <span class="faint zero">0</span>
  return href ? (
    <a class={tone} href={href}>
      {number(value)}
    </a>
  ) : (
    <span class={tone}>{number(value)}</span>
  )
}

export function JobLink({ id }: { id: string }): JSX.Element {
  return (
    <a class="id" href={linkTo('job', { id })}>
      {id}
    </a>
  )
}
