import type { JSX } from 'preact'
import type { Finding, StatusView } from '../../model/overview'
import { linkTo } from '../state/location'
import { Badge } from './format'
import { PauseType } from './type-controls'

export function Findings({ findings }: Pick<StatusView, 'findings'>): JSX.Element | null {
  if (findings.length === 0) return null
  return (
    <ul class="findings" aria-label="What is wrong">
      {findings.map((finding, index) => (
        <li key={`${finding.code} ${finding.type ?? index}`} class={finding.severity}>
          <Badge text={finding.severity} tone={finding.severity === 'error' ? 'bad' : 'warn'} />
          <p>
            <strong>{finding.message}</strong> <span class="faint">{finding.advice}</span>
          </p>
          <Remedy {...finding} />
        </li>
      ))}
    </ul>
  )
}

function Remedy({ code, type }: Finding): JSX.Element | null {
  if (code === 'type_paused') return <PauseType type={type!} paused />
  if (code === 'runs_failing') return <a href={linkTo('dead', { type })}>Dead letters</a>
  if (code === 'workers_behind') return <a href={linkTo('types')}>Types</a>
  if (type) return <a href={linkTo('jobs', { type })}>Its jobs</a>
  return code === 'unsafe_topic' || code === 'kafka_unreachable' ? null : <a href={linkTo('cluster')}>Cluster</a>
}
