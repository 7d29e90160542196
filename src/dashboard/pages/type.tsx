import type { JSX } from 'preact'
import type { KeyView, StatusView } from '../../model/overview'
import { settingsOfView } from '../../model/live-config'
import { pacesKeys } from '../../model/type-settings'
import { Findings } from '../parts/findings'
import { Badge, Count } from '../parts/format'
import { Card, type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { LimitKey, LimitType, PauseKey, PauseType, EditTypeSettings, settingsText } from '../parts/type-controls'
import { KeyHold } from '../parts/waiting'
import { type Live, useLive } from '../state/live'
import { linkTo, type Query, withQuery } from '../state/location'
import { useTypeSettings } from '../state/type-settings'

const KEYS_SHOWN = 100

export function Type({ query: { id: type = '' }, status }: { query: Query; status: Live<StatusView> }): JSX.Element {
  const { live, settingsOf } = useTypeSettings()
  const settings = live.data && settingsOf(type)
  const actions = settings && (
    <>
      <PauseType {...settings} />
      <LimitType {...settings} />
      <EditTypeSettings {...settings} />
    </>
  )
  return (
    <>
      <Heading title={type} aside={actions}>
        {settings?.paused && <Badge text="paused" />}
      </Heading>
      <Findings findings={status.data?.findings.filter((finding) => finding.type === type) ?? []} />
      <Loaded live={live}>
        {() => (
          <div class="stack">
            <Card title="Settings" aside={<a href={linkTo('jobs', { type })}>Its jobs</a>}>
              <p>{settingsText(settings!) || 'It has the defaults, and no limits.'}</p>
            </Card>
            <Card title="Keys">
              {settings!.paced ? (
                <Keys type={type} />
              ) : (
                <Empty>
                  {pacesKeys(settingsOfView(settings!))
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

function Keys({ type }: { type: string }): JSX.Element {
  const live = useLive<{ keys: KeyView[] }>(withQuery('keys', { type, limit: String(KEYS_SHOWN + 1) }))
  return (
    <Loaded live={live}>
      {({ keys }) =>
        keys.length === 0 ? (
          <Empty>No key has runs waiting, or settings of its own.</Empty>
        ) : (
          <>
            <Table columns={keyColumns(type)} rows={keys.slice(0, KEYS_SHOWN).sort(byName)} keyOf={({ key }) => key} />
            {keys.length > KEYS_SHOWN && (
              <p class="notice warn">There are more keys. These {KEYS_SHOWN} have the most waiting.</p>
            )}
          </>
        )
      }
    </Loaded>
  )
}

/** So that rows do not move under the pointer as their counts change. */
const byName = (left: KeyView, right: KeyView): number => left.key.localeCompare(right.key)

function keyColumns(type: string): Column<KeyView>[] {
  return [
    {
      name: 'Key',
      cell: ({ key }) =>
        key ? (
          <a class="id" href={linkTo('jobs', { type, prefix: `{${key}}` })}>
            {key}
          </a>
        ) : (
          <span class="faint">jobs with no key</span>
        ),
    },
    {
      name: 'State',
      cell: (view) => (view.held ? <KeyHold {...view} held={view.held} /> : <span class="faint">not held</span>),
    },
    { name: 'Waiting', isNumber: true, cell: ({ waiting }) => <Count value={waiting} /> },
    { name: 'Dispatched', isNumber: true, cell: ({ running }) => <Count value={running} /> },
    {
      name: 'Own limits',
      cell: ({ rate, concurrency, weight }) =>
        [rate, concurrency && `${concurrency} at once`, weight !== 1 && `weight ${weight}`]
          .filter(Boolean)
          .join(', ') || <span class="faint">none</span>,
    },
    {
      name: 'Actions',
      isNumber: true,
      cell: (view) =>
        view.key && (
          <div class="actions">
            <PauseKey type={type} view={view} />
            <LimitKey type={type} view={view} />
          </div>
        ),
    },
  ]
}
