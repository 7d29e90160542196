import type { JSX } from 'preact'
import { useRef } from 'preact/hooks'
import type { Finding, StatusView } from '../../model/overview'
import { linkTo } from '../state/location'
import { useSteadyRows } from '../state/steady-rows'
import { Badge, WithLocalTimes } from './format'
import { PauseType } from './type-controls'

interface Kind {
  key: string
  shown: Finding
  folded: Finding[]
}

/** Each error has a line, as any of them may be the largest outage. Of warnings of one kind, all but the first are folded away. */
function kindsOf(findings: Finding[]): Kind[] {
  const kinds = new Map<string, Kind>()
  for (const [index, finding] of findings.entries()) {
    const key = finding.severity === 'error' ? `${finding.code} ${finding.type ?? index}` : finding.code
    if (kinds.has(key)) kinds.get(key)!.folded.push(finding)
    else kinds.set(key, { key, shown: finding, folded: [] })
  }
  return [...kinds.values()]
}

export function Findings({ findings }: Pick<StatusView, 'findings'>): JSX.Element | null {
  const list = useRef<HTMLUListElement>(null)
  // The line of another type must not take the place, and the button, of one that has gone.
  const { slots } = useSteadyRows(list, kindsOf(findings), ({ key, shown }) => `${key} ${shown.type}`)
  if (slots.length === 0) return null
  return (
    <ul ref={list} class="findings" aria-label="What is wrong">
      {slots.map((slot) =>
        'row' in slot ? (
          <li key={slot.key}>
            <Line {...slot.row.shown} />
            {slot.row.folded.length > 0 && <Folded findings={slot.row.folded} />}
          </li>
        ) : (
          <li key={slot.key} class="gap" aria-hidden style={{ height: `${slot.gapPx}px` }}>
            No longer in this list
          </li>
        ),
      )}
    </ul>
  )
}

function Folded({ findings }: Pick<StatusView, 'findings'>): JSX.Element {
  return (
    <details>
      <summary>{findings.length} more like this</summary>
      {findings.map((finding, index) => (
        <Line key={finding.type ?? index} {...finding} />
      ))}
    </details>
  )
}

function Line(finding: Finding): JSX.Element {
  return (
    <div class="finding">
      <Badge text={finding.severity} tone={finding.severity === 'error' ? 'bad' : 'warn'} />
      <p>
        <strong>
          <WithLocalTimes text={finding.message} />
        </strong>{' '}
        <span class="faint">{finding.advice}</span>
      </p>
      <Remedy {...finding} />
    </div>
  )
}

const CLUSTER_CODES: Finding['code'][] = [
  'server_unreachable',
  'no_owner',
  'no_standby',
  'clock_skew',
  'late_dispatch',
  'command_lag',
  'report_lag',
]

export function isAboutCluster({ code }: Finding): boolean {
  return CLUSTER_CODES.includes(code) || code === 'kafka_unreachable' || code === 'unsafe_topic'
}

function Remedy({ code, type }: Finding): JSX.Element | null {
  if (code === 'type_paused') return <PauseType key={type} type={type!} paused />
  if (code === 'runs_failing') return <a href={linkTo('dead', { type })}>Dead letters</a>
  if (code === 'run_overdue') return <a href={linkTo('jobs', { type, overdue: 'true' })}>Overdue jobs</a>
  if (code === 'rejected_commands') return <a href={linkTo('refused')}>Refused commands</a>
  if (code === 'workers_behind') return <a href={linkTo('types')}>Types</a>
  if (code === 'no_worker' && type) return <a href={linkTo('type', { id: type })}>The type</a>
  if (code === 'key_held') return <a href={linkTo('type', { id: type })}>Its keys</a>
  if (code === 'calendar_unusable') return <a href={linkTo('calendars')}>Calendars</a>
  if (type) return <a href={linkTo('jobs', { type })}>Its jobs</a>
  return CLUSTER_CODES.includes(code) ? <a href={linkTo('cluster')}>Cluster</a> : null
}
