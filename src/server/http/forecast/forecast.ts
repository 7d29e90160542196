import { type AllowedTypes, allowsType } from '../../../model/access'
import { readDuration, readTime } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { DAY_MS, formatDuration, MINUTE_MS } from '../../../model/time/duration'
import type { QueryValues } from '../../../protocol/http-query'
import { type ForecastRange, readForecast } from '../../../shard/format/forecast'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

const DEFAULT_STEP = '1h'

export async function answerForecast(
  backend: Backend,
  given: QueryValues,
  allowedTypes: AllowedTypes,
): Promise<HttpAnswer> {
  // Every server must count from the same minute: by default, the start of the step that we are in.
  const stepMs = Math.max(readDuration('step', given.step ?? DEFAULT_STEP), 1)
  const query = { from: String(Date.now() - (Date.now() % stepMs)), ...given }
  const { fromMinute, stepMinutes, stepCount } = rangeOf(query)
  const parts = await askAllShards(backend, pathWith('/internal/forecast', query), () => ownForecast(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const steps = Array.from({ length: stepCount }, () => new Map<string, number>())
  for (const [type, counts] of parts.flat().sort(([left], [right]) => left.localeCompare(right))) {
    if (!allowsType(allowedTypes, type)) continue
    counts.forEach((count, index) => {
      if (count > 0) steps[index]!.set(type, (steps[index]!.get(type) ?? 0) + count)
    })
  }
  const startOf = (index: number): Date => new Date((fromMinute + index * stepMinutes) * MINUTE_MS)
  return ok({
    from: startOf(0),
    to: startOf(stepCount),
    step: formatDuration(stepMinutes * MINUTE_MS),
    intervals: steps.map((byType, index) => ({
      from: startOf(index),
      runs: [...byType.values()].reduce((sum, count) => sum + count, 0),
      types: Object.fromEntries(byType),
    })),
  })
}

export function ownForecast(
  { ownership }: Backend,
  query: QueryValues,
): Promise<(Awaited<ReturnType<typeof readForecast>> | null)[]> {
  const range = rangeOf(query)
  return askOwnShards(ownership, (shard) => shard.query(({ store }) => readForecast(store, range), WAIT_MS))
}

/** Counts are kept by the minute, so the range is widened to whole minutes and whole steps. */
function rangeOf({ from, to, step = DEFAULT_STEP }: QueryValues): ForecastRange {
  const stepMinutes = readDuration('step', step) / MINUTE_MS
  if (!Number.isInteger(stepMinutes) || stepMinutes === 0) {
    throw invalidField('step', 'must be a whole number of minutes')
  }
  const fromMinute = Math.floor(readTime('from', from) / MINUTE_MS)
  const spanMs = to === undefined ? DAY_MS : readTime('to', to) - fromMinute * MINUTE_MS
  const stepCount = Math.ceil(spanMs / MINUTE_MS / stepMinutes)
  if (spanMs <= 0) throw invalidField('to', 'must be after from')
  if (stepCount * stepMinutes * MINUTE_MS > LIMITS.forecastDays * DAY_MS) {
    throw invalidField('to', `would make the range longer than ${LIMITS.forecastDays} days`)
  }
  if (stepCount > LIMITS.forecastSteps) {
    throw invalidField('step', `would make more than ${LIMITS.forecastSteps} intervals`)
  }
  return { fromMinute, stepMinutes, stepCount }
}
