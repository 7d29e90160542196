import type { JSX } from 'preact'
import type { Finding, StatusView } from '../../model/overview'
import { linkTo } from '../state/location'
import { Badge } from './format'
import { PauseType } from './type-controls'

/** Of several findings of one kind, the first is shown and the rest are folded away. */
export function Findings({ findings }: Pick<StatusView, 'findings'>): JSX.Element | null {
  if (findings.length === 0) return null
  const kinds = new Map<string, Finding[]>()
  for (const finding of findings) {
    const kind = `${finding.severity} ${finding.code}`
    kinds.set(kind, [...(kinds.get(kind) ?? []), finding])
  }
  return (
    <ul class="findings" aria-label="What is wrong">
      {Array.from(kinds, ([kind, [first, ...rest]]) => (
        <li key={kind}>
          <Line {...first!} />
          {rest.length > 0 && (
            <details>
              <summary>{rest.length} more like this</summary>
              {rest.map((finding, index) => (
                <Line key={finding.type ?? index} {...finding} />
              ))}
            </details>
          )}
        </li>
      ))}
    </ul>
  )
}

function Line(finding: Finding): JSX.Element {
  return (
    <div class="finding">
      <Badge text={finding.severity} tone={finding.severity === 'error' ? 'bad' : 'warn'} />
      <p>
        <strong>{finding.message}</strong> <span class="faint">{finding.advice}</span>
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
  if (code === 'workers_behind') return <a href={linkTo('types')}>Types</a>
  if (code === 'key_held') return <a href={linkTo('type', { id: type })}>Its keys</a>
  if (code === 'calendar_unusable') return <a href={linkTo('calendars')}>Calendars</a>
  if (type) return <a href={linkTo('jobs', { type })}>Its jobs</a>
  return CLUSTER_CODES.includes(code) ? <a href={linkTo('cluster')}>Cluster</a> : null
}
