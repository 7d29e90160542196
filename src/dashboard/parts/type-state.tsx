import type { JSX } from 'preact'
import type { Finding } from '../../model/overview'
import { counted } from '../../support/plural'
import { linkTo } from '../state/location'
import type { KnownType } from '../state/type-settings'
import { Badge, Count, NOTHING, type Tone } from './format'

type State = [text: string, tone: Tone, href?: string]

/** All that holds the type's runs back. It is green only if nothing does, and all is known. */
export function TypeState({ view, findings = [] }: { view: KnownType; findings?: Finding[] }): JSX.Element {
  const { type, paused, namespace_paused, counts, workers, blocked_keys = 0, paused_keys = 0, overdue = 0 } = view
  const isFound = (code: Finding['code']): boolean =>
    findings.some((other) => other.code === code && other.type === type)
  const keysThatAre = (state: string): string => linkTo('type', { id: type, state })
  const possible: (State | false | undefined)[] = [
    paused && ['paused', 'warn'],
    namespace_paused && ['namespace paused', 'warn'],
    isFound('blocked_lane') && ['blocked', 'bad'],
    isFound('no_worker') && ['no worker', counts?.queued ? 'bad' : 'warn'],
    blocked_keys > 0 && [counted(blocked_keys, 'blocked key'), 'bad', keysThatAre('blocked')],
    paused_keys > 0 && [counted(paused_keys, 'paused key'), 'warn', keysThatAre('paused')],
    overdue > 0 && [
      `${view.isOverdueExact ? '' : 'at least '}${counted(overdue, 'overdue job')}`,
      'bad',
      linkTo('jobs', { type, overdue: 'true' }),
    ],
    isFound('runs_failing') && ['failing', 'bad', linkTo('dead', { type })],
  ]
  const states = possible.filter((state) => !!state)
  if (states.length === 0) states.push(counts && workers?.length ? ['active', 'good'] : ['not paused', 'plain'])
  return (
    <span class="type-state">
      {states.map(([text, tone, href]) =>
        href ? (
          <a key={href} href={href}>
            <Badge text={text} tone={tone} />
          </a>
        ) : (
          <Badge key={text} text={text} tone={tone} />
        ),
      )}
    </span>
  )
}

/** As `Count`, for a number that may be unknown just now. */
export function CountIfKnown({ value, ...rest }: { value?: number; href?: string; tone?: Tone }): JSX.Element {
  return value === undefined ? <span class="faint zero">{NOTHING}</span> : <Count value={value} {...rest} />
}

const NAMES_SHOWN = 3

export function TypeWorkers({ workers, counts }: KnownType): JSX.Element {
  if (!workers) return <CountIfKnown />
  if (workers.length === 0) return <Badge text="none" tone={counts?.queued ? 'bad' : 'warn'} />
  const hosts = [...new Set(workers.map(({ host }) => host))]
  const names = workers.flatMap(({ via, client_id }) => (via === 'http' ? client_id : []))
  const someNames = names.slice(0, NAMES_SHOWN).join(', ') + (names.length > NAMES_SHOWN ? ', …' : '')
  return (
    <span title={[...hosts, ...names].join('\n')}>
      {workers.length} <span class="faint">on {hosts.length === 1 ? hosts[0] : `${hosts.length} hosts`}</span>
      {names.length > 0 && <div class="faint">over HTTP: {someNames}</div>}
    </span>
  )
}
