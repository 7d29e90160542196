// The kinds of value that only one job field has.
import { quote } from '../support/invalid-value'
import * as json from '../support/json-schema'
import { choiceKind, durationKind, type FieldKind, numberKind, objectKind, textKind } from './field-kinds'
import { readDuration, readString } from './field-readers'
import { LIMITS } from './limits'
import { inField, invalidField } from './rejection'
import { checkTargetKey, readTargetKey, readTargetTopic, type Target } from './target'
import { type Backoff, backoffOfDelays, DEFAULT_BACKOFF } from './time/backoff'
import { DEFAULT_DST, type Dst } from './time/wall-search'
import { formatDuration } from './time/duration'
import { formatMonths, type Months, namesMonths, parseMonths } from './time/months'
import { refuseOtherSchedule } from './time/schedule-hints'

export interface BackoffView {
  initial: string
  factor: number
  max: string
  jitter: number
  /** Only there if it was given. */
  delays?: string[]
}

const DELAYS_KIND: FieldKind<number[], string[]> = {
  read(field, value) {
    // A flag or a CSV cell has commas between them.
    const delays: unknown = typeof value === 'string' ? value.split(/[,;]/) : value
    if (!Array.isArray(delays) || delays.length === 0 || delays.length > LIMITS.backoffDelays) {
      throw invalidField(field, `expected 1 to ${LIMITS.backoffDelays} durations like ["1d","3d"], got ${quote(value)}`)
    }
    return delays.map((delay) => readDuration(field, delay))
  },
  show: (delaysMs) => delaysMs.map(formatDuration),
  schema: { type: ['array', 'string'], items: json.text },
  shownSchema: json.listOf(json.text),
  placeholder: 'duration,...',
}

const BACKOFF_MEMBERS_KIND = objectKind<Backoff, BackoffView>('{"initial":"5s"}', {
  initial: {
    property: 'initialMs',
    kind: durationKind(),
    description: 'The wait before the first retry.',
    default: DEFAULT_BACKOFF.initialMs,
    flag: 'backoff',
  },
  factor: {
    property: 'factor',
    kind: numberKind(1, 1000),
    description: 'Each wait is this many times the one before.',
    default: DEFAULT_BACKOFF.factor,
  },
  max: { property: 'maxMs', kind: durationKind(), description: 'The longest wait.', default: DEFAULT_BACKOFF.maxMs },
  jitter: {
    property: 'jitter',
    kind: numberKind(0, 1),
    description: 'The largest share of a wait that is taken off at random.',
    default: DEFAULT_BACKOFF.jitter,
  },
  delays: {
    property: 'delaysMs',
    kind: DELAYS_KIND,
    description: 'Exactly these waits between attempts. The last one repeats.',
    flag: 'backoff-delays',
  },
})

export const BACKOFF_KIND: FieldKind<Backoff, BackoffView> = {
  ...BACKOFF_MEMBERS_KIND,
  read(field, value) {
    const backoff = BACKOFF_MEMBERS_KIND.read(field, value)
    if (!backoff.delaysMs) return backoff
    const given = value as Partial<BackoffView>
    const listed = backoffOfDelays(backoff.delaysMs, given.jitter ?? 0)
    // A job is read back with all members filled in, and must be accepted like that.
    for (const [name, property] of [
      ['initial', 'initialMs'],
      ['factor', 'factor'],
      ['max', 'maxMs'],
    ] as const) {
      if (given[name] != null && backoff[property] !== listed[property]) {
        throw invalidField(`${field}.${name}`, 'has no meaning with delays')
      }
    }
    return listed
  },
  show(backoff) {
    const { delays, ...view } = BACKOFF_MEMBERS_KIND.show(backoff)
    return delays ? { ...view, delays } : view
  },
  shownSchema: { ...BACKOFF_MEMBERS_KIND.shownSchema, required: ['initial', 'factor', 'max', 'jitter'] },
}

/** The text itself is checked with the job's other fields, since its meaning depends on those. */
export function scheduleKind(name: 'cron' | 'rrule', placeholder: string): FieldKind<string, string> {
  return textKind(placeholder, (field, value) => {
    refuseOtherSchedule(name, value)
    return readString(field, value)
  })
}

const FIXED_INTERVAL_KIND = durationKind(LIMITS.everyMsMin)

/** Milliseconds, or months. */
export const INTERVAL_KIND: FieldKind<number | Months, string> = {
  ...FIXED_INTERVAL_KIND,
  read(field, value) {
    refuseOtherSchedule('every', value)
    return namesMonths(value) ? inField(field, () => parseMonths(value)) : FIXED_INTERVAL_KIND.read(field, value)
  },
  show: (interval) => (typeof interval === 'number' ? formatDuration(interval) : formatMonths(interval)),
}

export const DST_KIND = objectKind<Dst, Dst>('{"gap":"skip"}', {
  gap: {
    property: 'gap',
    kind: choiceKind(['shift', 'skip']),
    description: 'What happens to a time that the clocks skip.',
    default: DEFAULT_DST.gap,
    flag: 'dst-gap',
  },
  repeat: {
    property: 'repeat',
    kind: choiceKind(['first', 'last', 'both']),
    description: 'When a time runs that the clocks repeat.',
    default: DEFAULT_DST.repeat,
    flag: 'dst-repeat',
  },
})

type TargetView = Omit<Target, 'keyEncoding'> & { key_encoding: Target['keyEncoding'] }

export const TARGET_KIND = objectKind<Target, TargetView>(
  '{"topic":"orders"}',
  {
    topic: {
      property: 'topic',
      kind: textKind('topic', readTargetTopic),
      description: 'Publish the payload to this topic when it is due, with no worker.',
      isRequired: true,
      flag: 'target',
    },
    key: {
      property: 'key',
      kind: textKind('key', readTargetKey),
      description: "The published record's key.",
      flag: 'target-key',
    },
    key_encoding: {
      property: 'keyEncoding',
      kind: choiceKind(['text', 'base64']),
      description: 'How the key is written here.',
      default: 'text',
    },
    encoding: {
      property: 'encoding',
      kind: choiceKind(['json', 'text', 'base64']),
      description: 'Publish the JSON itself, or the text or bytes that a string payload stands for.',
      default: 'json',
      flag: 'target-encoding',
    },
  },
  checkTargetKey,
)
