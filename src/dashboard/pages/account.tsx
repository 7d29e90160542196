import type { JSX } from 'preact'
import type { Grant, Role } from '../../model/access'
import { Badge } from '../parts/format'
import { Card, type Column, Empty, Facts, Heading, Table } from '../parts/layout'
import { caller } from '../state/access'
import { typedToken } from '../state/session'

const RIGHTS: Record<Role, string> = {
  monitor: 'See counts, findings and the cluster, but no job, payload or error.',
  read: 'See everything, and change nothing.',
  work: 'Claim runs and report on them, as a worker does.',
  schedule: 'See everything, and schedule, change, pause, retry or cancel single jobs.',
  operate: 'Do everything, such as change settings, and act on many jobs at once.',
}

const COLUMNS: Column<Grant>[] = [
  { name: 'Role', cell: ({ role }) => <Badge text={role} tone="busy" /> },
  { name: 'Job types', cell: ({ types }) => (types ? <code>{types.join(', ')}</code> : 'all') },
  { name: 'Lets you', cell: ({ role }) => RIGHTS[role] },
]

function wayIn(actor: string): string {
  if (typedToken() !== null) return 'A token, which this tab keeps until it is closed.'
  if (actor === 'anonymous') return 'Nothing: this server lets everyone in.'
  return 'A proxy in front of the servers, such as for single sign-on.'
}

export function Account(): JSX.Element {
  const access = caller.use()
  return (
    <>
      <Heading title="Your access" />
      {access ? (
        <div class="stack">
          <Card title="Signed in">
            <Facts
              facts={[
                ['As', access.actor],
                ['Through', wayIn(access.actor)],
              ]}
            />
          </Card>
          <Card title="Roles">
            <Table columns={COLUMNS} rows={access.grants} keyOf={({ role, types }) => `${role} ${String(types)}`} />
            {access.grants.some(({ types }) => types) && (
              <p class="faint">
                A role for some types covers only their jobs, counts and findings. Calendars and the namespace can be
                changed only with a role for all types.
              </p>
            )}
          </Card>
        </div>
      ) : (
        <Empty>Loading…</Empty>
      )}
    </>
  )
}
