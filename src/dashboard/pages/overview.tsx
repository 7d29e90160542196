import type { JSX } from 'preact'
import type { FailureGroupsView, ForecastView, StatsView, StatusView } from '../../model/overview'
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../model/time/duration'
import { counted } from '../../support/plural'
import { Chart, type Series } from '../parts/chart'
import { Findings } from '../parts/findings'
import { Count, duration, NOTHING, number, type Tone } from '../parts/format'
import { Card, type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { get } from '../state/api'
import { type Live, REFRESH_MS, useLive, useLoaded } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'

const RANGES = {
  hour: { spanMs: HOUR_MS, step: '1m', unit: 'runs a minute' },
  day: { spanMs: DAY_MS, step: '30m', unit: 'runs in half an hour' },
  week: { spanMs: 7 * DAY_MS, step: '3h', unit: 'runs in three hours' },
}
const TYPES_CHARTED_MAX = 4
const TYPES_LISTED_MAX = 15
/** The rate is that of the last 15 seconds. */
const RATE_STEPS = 3

export function Overview({ query, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const stats = useLive<StatsView>('stats')
  return (
    <>
      <Heading title="Overview" />
      {(status.data ?? status.failure) && <Loaded live={status}>{(status) => <Findings {...status} />}</Loaded>}
      <Loaded live={stats}>
        {(stats) => (
          <div class="stack">
            <Tiles {...stats} />
            <div class="columns">
              <Card title="Throughput" aside={<span class="faint">last 10 minutes</span>}>
                <Throughput {...stats.throughput} />
              </Card>
              <Forecast
                range={Object.hasOwn(RANGES, query.range ?? '') ? (query.range as keyof typeof RANGES) : 'day'}
              />
            </div>
            <Card title="Backlog and failures" aside={<a href={linkTo('types')}>All types</a>}>
              <Types types={stats.types} />
            </Card>
          </div>
        )}
      </Loaded>
    </>
  )
}

function Tiles({ counts, lateness, throughput: { steps, step_ms }, types }: StatsView): JSX.Element {
  const rate =
    steps.slice(-RATE_STEPS).reduce((sum, { dispatched }) => sum + dispatched, 0) / ((RATE_STEPS * step_ms) / SECOND_MS)
  const failed = types.reduce((sum, { recent }) => sum + recent.failed, 0)
  const retried = types.reduce((sum, { recent }) => sum + recent.retrying, 0)
  const tiles: [name: string, value: string, note: string, tone?: Tone | false][] = [
    ['Dispatched, last 15 s', `${number(rate)}/s`, `${number(lateness.dispatched)} in the last minute`],
    [
      'Dispatch lateness, p99',
      duration(lateness.p99_ms),
      lateness.dispatched
        ? `p50 ${duration(lateness.p50_ms)} · most ${duration(lateness.max_ms)}, with any wait for a key`
        : 'nothing was due lately',
    ],
    ['Queued for a worker', number(counts.queued), `${number(counts.running)} running`],
    [
      'Failed, last minute',
      number(failed),
      `${number(retried)} retries were planned in that minute`,
      failed > 0 && 'bad',
    ],
    ['Pending', number(counts.pending), `runs; ${number(counts.jobs)} jobs are stored`],
  ]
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

/** `deadCount` is undefined until the dead letters have been counted. */
type TypeRow = StatsView['types'][number] & { deadCount?: number; isDeadCountExact?: boolean }

const COLUMNS: Column<TypeRow>[] = [
  {
    name: 'Type',
    cell: ({ type }) => (
      <a class="id" href={linkTo('jobs', { type })}>
        {type}
      </a>
    ),
  },
  {
    name: 'Queued',
    isNumber: true,
    cell: ({ type, queued }) => <Count value={queued} tone="warn" href={linkTo('jobs', { type, status: 'queued' })} />,
  },
  {
    name: 'Running',
    isNumber: true,
    cell: ({ type, running }) => <Count value={running} href={linkTo('jobs', { type, status: 'running' })} />,
  },
  {
    name: 'Pending',
    isNumber: true,
    cell: ({ type, pending }) => <Count value={pending} href={linkTo('jobs', { type, status: 'pending' })} />,
  },
  { name: 'Succeeded/min', isNumber: true, cell: ({ recent }) => <Count value={recent.succeeded} /> },
  { name: 'Retried/min', isNumber: true, cell: ({ recent }) => <Count value={recent.retrying} tone="warn" /> },
  {
    name: 'Failed/min',
    isNumber: true,
    cell: ({ type, recent }) => <Count value={recent.failed} tone="bad" href={linkTo('dead', { type })} />,
  },
  {
    name: 'Dead letters',
    isNumber: true,
    cell: ({ type, deadCount, isDeadCountExact }) =>
      deadCount === undefined ? (
        NOTHING
      ) : (
        <>
          {!isDeadCountExact && 'at least '}
          <Count value={deadCount} tone="bad" href={linkTo('dead', { type })} />
        </>
      ),
  },
]

function Types({ types }: { types: TypeRow[] }): JSX.Element {
  const dead = useLive<FailureGroupsView>('dead/groups', 3 * REFRESH_MS.slow).data
  if (types.length === 0) {
    return (
      <Empty>
        There are no jobs yet. <a href={linkTo('new')}>Schedule the first.</a>
      </Empty>
    )
  }
  const deadCounts = new Map(dead?.types.map(({ type, count }) => [type, count]))
  const rows = types.map((row) => ({
    ...row,
    deadCount: dead && (deadCounts.get(row.type) ?? 0),
    isDeadCountExact: dead?.exact,
  }))
  const hasFailures = ({ deadCount, failed, recent }: TypeRow): boolean =>
    (deadCount ?? failed) + recent.failed + recent.retrying > 0
  const busiest = rows.toSorted((left, right) => right.queued - left.queued).slice(0, TYPES_LISTED_MAX)
  // The rows keep their order, so that they do not move under the pointer.
  const shown = rows.filter((row) => hasFailures(row) || busiest.includes(row))
  return (
    <>
      <Table columns={COLUMNS} rows={shown} keyOf={({ type }) => type} />
      {shown.length < rows.length && (
        <p class="faint">
          Not shown: <a href={linkTo('types')}>{counted(rows.length - shown.length, 'more type')}</a> with no failures,
          and no longer queues than these.
        </p>
      )}
    </>
  )
}
