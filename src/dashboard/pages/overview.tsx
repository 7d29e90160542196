import type { ComponentChildren, JSX } from 'preact'
import type { ForecastView, StatsView, StatusView, TypesView } from '../../model/overview'
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../model/time/duration'
import { Backlog } from '../parts/backlog'
import { Chart, type Series } from '../parts/chart'
import { Findings } from '../parts/findings'
import { duration, NOTHING, number, type Tone } from '../parts/format'
import { Card, Heading, Loaded } from '../parts/layout'
import { get } from '../state/api'
import { type Live, REFRESH_MS, useLive, useLoaded } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'

const RANGES = {
  hour: { spanMs: HOUR_MS, step: '1m', unit: 'runs a minute' },
  day: { spanMs: DAY_MS, step: '30m', unit: 'runs in half an hour' },
  week: { spanMs: 7 * DAY_MS, step: '3h', unit: 'runs in three hours' },
}
const TYPES_CHARTED_MAX = 4
/** The rate is that of the last 15 seconds. */
const RATE_STEPS = 3

export function Overview({ query, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const stats = useLive<StatsView>('stats')
  const listed = useLive<TypesView>('types')
  return (
    <>
      <Heading title="Overview" />
      {(status.data ?? status.failure) && <Loaded live={status}>{(status) => <Findings {...status} />}</Loaded>}
      <Loaded live={stats}>
        {(stats) => (
          <div class="stack">
            <Tiles stats={stats} listed={listed.failure ? undefined : listed.data} />
            <div class="columns">
              <Card title="Throughput" aside={<span class="faint">last 10 minutes</span>}>
                <Throughput {...stats.throughput} />
              </Card>
              <Forecast
                range={Object.hasOwn(RANGES, query.range ?? '') ? (query.range as keyof typeof RANGES) : 'day'}
              />
            </div>
            <Card title="Backlog and failures" aside={<a href={linkTo('types')}>All types</a>}>
              <Loaded live={listed}>
                {(listed) => <Backlog listed={listed} stats={stats} findings={status.data?.findings} />}
              </Loaded>
            </Card>
          </div>
        )}
      </Loaded>
    </>
  )
}

function Tiles({ stats, listed }: { stats: StatsView; listed?: TypesView }): JSX.Element {
  const {
    counts,
    lateness,
    throughput: { steps, step_ms },
    types,
  } = stats
  const totalOf = (name: 'waiting' | 'overdue'): number | undefined =>
    listed?.types.reduce((sum, view) => sum + view[name], 0)
  const [waiting, overdue] = [totalOf('waiting'), totalOf('overdue')]
  const rate =
    steps.slice(-RATE_STEPS).reduce((sum, { dispatched }) => sum + dispatched, 0) / ((RATE_STEPS * step_ms) / SECOND_MS)
  const failed = types.reduce((sum, { recent }) => sum + recent.failed, 0)
  const retried = types.reduce((sum, { recent }) => sum + recent.retrying, 0)
  const tiles: [name: string, value: string, note: ComponentChildren, tone?: Tone | false][] = [
    ['Dispatched, last 15 s', `${number(rate)}/s`, `${number(lateness.dispatched)} in the last minute`],
    [
      'Dispatch lateness, p99',
      duration(lateness.p99_ms),
      lateness.dispatched
        ? `p50 ${duration(lateness.p50_ms)} · most ${duration(lateness.max_ms)}, with any wait for a key`
        : 'nothing was due lately',
    ],
    waiting === undefined
      ? ['Due, not started', NOTHING, `${number(counts.queued)} queued · ${number(counts.running)} running`]
      : [
          'Due, not started',
          number(waiting + counts.queued),
          `${number(waiting)} waiting · ${number(counts.queued)} queued · ${number(counts.running)} running`,
        ],
    [
      'Failed, last minute',
      number(failed),
      `${number(retried)} retries were planned in that minute`,
      failed > 0 && 'bad',
    ],
    ['Pending', number(counts.pending), `runs; ${number(counts.jobs)} jobs are stored`],
  ]
  if (overdue) {
    const link = <a href={linkTo('jobs', { overdue: 'true' })}>past their alert_after</a>
    tiles.push(['Overdue jobs', `${number(overdue)}${listed!.overdue_exact ? '' : '+'}`, link, 'bad'])
  }
  return (
    <dl class="tiles">
      {tiles.map(([name, value, note, tone]) => (
        <div class="card">
          <dt>{name}</dt>
          <dd class={`figure ${tone || ''}`}>{value}</dd>
          <dd class="faint">{note}</dd>
        </div>
      ))}
    </dl>
  )
}

function Throughput({ steps, step_ms }: StatsView['throughput']): JSX.Element {
  const colours = { succeeded: 'good', retrying: 'warn', failed: 'bad' }
  const series = (['succeeded', 'retrying', 'failed'] as const).map((name) => ({
    name,
    colour: colours[name],
    values: steps.map((step) => step[name] / (step_ms / SECOND_MS)),
  }))
  return (
    <Chart
      label="Attempts that ended"
      times={steps.map(({ from }) => from)}
      series={series}
      unit="a second"
      empty="No attempt has ended lately."
    />
  )
}

function Forecast({ range }: { range: keyof typeof RANGES }): JSX.Element {
  const { spanMs, step, unit } = RANGES[range]
  const forecast = useLoaded(
    range,
    (signal) => get<ForecastView>(withQuery('forecast', { step, to: String(Date.now() + spanMs) }), signal),
    REFRESH_MS.slow,
  )
  const ranges = Object.keys(RANGES).map((name) => (
    <a href={linkTo('', { range: name })} aria-current={name === range}>
      {name}
    </a>
  ))
  return (
    <Card
      title="Coming due"
      aside={
        <nav class="switch" aria-label="Range">
          {ranges}
        </nav>
      }
    >
      <Loaded live={forecast}>
        {({ intervals }) => (
          <Chart
            label="Runs coming due"
            times={intervals.map(({ from }) => from)}
            series={seriesOf(intervals)}
            unit={unit}
            empty={`Nothing is due in the next ${range}.`}
          />
        )}
      </Loaded>
    </Card>
  )
}

/** The largest types, and the rest as one. */
function seriesOf(intervals: ForecastView['intervals']): Series[] {
  const totals = new Map<string, number>()
  for (const [type, runs] of intervals.flatMap(({ types }) => Object.entries(types))) {
    totals.set(type, (totals.get(type) ?? 0) + runs)
  }
  const largest = [...totals.keys()]
    .sort((left, right) => totals.get(right)! - totals.get(left)!)
    .slice(0, TYPES_CHARTED_MAX)
  const series = largest.map((name, index) => ({
    name,
    colour: `series-${index}`,
    values: intervals.map(({ types }) => (Object.hasOwn(types, name) ? types[name]! : 0)),
  }))
  const rest = intervals.map(({ runs }, index) => series.reduce((left, { values }) => left - values[index]!, runs))
  return totals.size > largest.length ? [...series, { name: 'others', colour: 'series-rest', values: rest }] : series
}
