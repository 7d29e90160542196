import type { JSX } from 'preact'
import type { AuditEntryView } from '../../model/audit'
import { AUDIT_ACTIONS } from '../../model/audit-actions'
import { describeAuditEntry } from '../../model/audit-words'
import { UndoPause } from '../parts/bulk'
import { Time } from '../parts/format'
import { type Column, Heading } from '../parts/layout'
import { LogList } from '../parts/log-list'
import { SearchChoice, SearchForm, SearchText } from '../parts/search'
import { linkTo, type Query } from '../state/location'

const COLUMNS: Column<AuditEntryView>[] = [
  { name: 'When', cell: ({ at }) => <Time at={at} /> },
  {
    name: 'Who',
    cell: ({ actor }) => (
      <a class="id" href={linkTo('audit', { actor })}>
        {actor}
      </a>
    ),
  },
  { name: 'Action', cell: ({ action }) => <code class="whole">{action}</code> },
  {
    name: 'What',
    cell: (entry) => (
      <>
        <span class="text">{describeAuditEntry(entry)}</span>{' '}
        {entry.action === 'bulk.start' && entry.details?.op === 'pause' && (
          <UndoPause id={entry.subject!} type={entry.type} />
        )}
      </>
    ),
  },
]

export function Audit({ query: { actor, action, type, cursor } }: { query: Query }): JSX.Element {
  return (
    <>
      <Heading title="Audit log">
        <span class="faint">Who has changed a setting or started an operation in the last year.</span>
      </Heading>
      <SearchForm>
        <SearchText name="actor" label="Who" value={actor} isWide />
        <SearchChoice name="action" value={action} any="Any action" choices={AUDIT_ACTIONS} />
        <SearchText name="type" label="Type" value={type} />
        <button>Search</button>
      </SearchForm>
      <LogList
        label="Entries that match"
        path="audit"
        member="entries"
        query={{ actor, action, type, cursor }}
        columns={COLUMNS}
        keyOf={(entry) => JSON.stringify(entry)}
        empty="Nothing has been changed yet."
      />
    </>
  )
}
