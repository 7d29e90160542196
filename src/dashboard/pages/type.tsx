import type { JSX } from 'preact'
import { nearest } from '../../model/field-readers'
import { settingsOfView } from '../../model/live-config'
import type { Finding, StatusView } from '../../model/overview'
import { pacesKeys } from '../../model/type-settings'
import { BulkProgress } from '../parts/bulk'
import { Findings } from '../parts/findings'
import { Keys } from '../parts/keys'
import { Card, Empty, Facts, Heading, Loaded } from '../parts/layout'
import { EditTypeSettings, LimitType, PauseType, settingsText } from '../parts/type-controls'
import { MoveJobs, RemoveType } from '../parts/type-removal'
import { CountIfKnown, TypeState, TypeWorkers } from '../parts/type-state'
import { caller, denialOf } from '../state/access'
import type { Live } from '../state/live'
import { linkTo, type Query } from '../state/location'
import { defaultSettingsOf, type KnownType, useKnownTypes } from '../state/type-settings'

export function Type({ query, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const type = query.id ?? ''
  const access = caller.use()
  const { live, isSettled, countsFailure } = useKnownTypes()
  const others = live.data?.flatMap((view) => (view.type === type ? [] : view.type)) ?? []
  // While a shard has no owner, a type that seems not to exist may have jobs there.
  const view = live.data?.find((view) => view.type === type) ?? (countsFailure && live.data && defaultSettingsOf(type))
  const findings = status.data?.findings.filter((finding) => finding.type === type) ?? []
  if (access && denialOf(access, { role: 'monitor', type }) !== null) return <HiddenType type={type} />
  if (view) return <ExistingType {...{ view, others, findings, query, live, countsFailure }} />
  return (
    <>
      <Heading title={type} />
      <Loaded live={isSettled && access ? live : { failure: live.failure }}>
        {() => <MissingType type={type} others={others} />}
      </Loaded>
    </>
  )
}

/** The servers leave it out of their answers, so whether it exists is not known. */
function HiddenType({ type }: { type: string }): JSX.Element {
  return (
    <>
      <Heading title={type} />
      <Empty>
        Your role does not show this type. <a href={linkTo('account')}>See what you may do.</a>
      </Empty>
    </>
  )
}

function MissingType({ type, others }: { type: string; others: string[] }): JSX.Element {
  const meant = nearest(type, others)
  return (
    <Card title="There is no such type" aside={<EditTypeSettings {...defaultSettingsOf(type)} />}>
      <p>
        It has no unfinished jobs, no workers and no settings. You can give it settings before its first job.{' '}
        {meant === null ? (
          <a href={linkTo('types')}>See all types.</a>
        ) : (
          <>
            Did you mean <a href={linkTo('type', { id: meant })}>{meant}</a>?
          </>
        )}
      </p>
    </Card>
  )
}

interface ExistingTypeProps {
  view: KnownType
  /** The names of the other types. */
  others: string[]
  findings: Finding[]
  query: Query
  live: Live<unknown>
  countsFailure?: Error
}

function ExistingType({ view, others, findings, query, live, countsFailure }: ExistingTypeProps): JSX.Element {
  const { type } = view
  const actions = (
    <>
      <PauseType {...view} />
      <LimitType {...view} />
      <EditTypeSettings {...view} />
      <MoveJobs type={type} others={others} />
      <RemoveType type={type} />
    </>
  )
  return (
    <>
      <Heading title={type} aside={actions}>
        <TypeState view={view} findings={findings} />
      </Heading>
      {query.bulk && <BulkProgress id={query.bulk} filter={{ type }} />}
      <Findings findings={findings} />
      <Loaded live={live}>
        {() => (
          <div class="stack">
            <div class="columns">
              <Card title="Runs" aside={<a href={linkTo('jobs', { type })}>Its jobs</a>}>
                {countsFailure ? (
                  <p class="notice warn">Counts are not known: {countsFailure.message}</p>
                ) : (
                  <Runs {...view} />
                )}
              </Card>
              <Card title="Settings">
                <p>{settingsText(view) || 'It has the defaults, and no limits.'}</p>
              </Card>
            </div>
            <Card title="Keys">
              {view.paced || view.paused_keys ? (
                <Keys type={type} query={query} />
              ) : (
                <Empty>
                  {pacesKeys(settingsOfView(view))
                    ? 'No job of this type has had a key yet.'
                    : 'Only a paced type has turns and limits for each key.'}
                </Empty>
              )}
            </Card>
          </div>
        )}
      </Loaded>
    </>
  )
}

function Runs(view: KnownType): JSX.Element {
  const { type, counts, waiting } = view
  const jobsThatAre = (status: string): string => linkTo('jobs', { type, status })
  return (
    <Facts
      facts={[
        ['Pending', <CountIfKnown value={counts?.pending} href={jobsThatAre('pending')} />],
        ['Of those, due', <CountIfKnown value={waiting} tone="warn" />],
        ['Queued', <CountIfKnown value={counts?.queued} tone="warn" href={jobsThatAre('queued')} />],
        ['Running', <CountIfKnown value={counts?.running} href={jobsThatAre('running')} />],
        ['Workers', <TypeWorkers {...view} />],
      ]}
    />
  )
}
