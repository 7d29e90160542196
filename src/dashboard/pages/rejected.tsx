import type { JSX } from 'preact'
import type { RejectedCommandView } from '../../model/rejected-command'
import { REJECTION_CODES } from '../../model/rejection'
import { JobLink, NOTHING, Time } from '../parts/format'
import { type Column, Heading } from '../parts/layout'
import { LogList } from '../parts/log-list'
import { SearchChoice, SearchForm, SearchText } from '../parts/search'
import type { Query } from '../state/location'

const COLUMNS: Column<RejectedCommandView>[] = [
  { name: 'When', cell: ({ at }) => <Time at={at} /> },
  { name: 'Job', cell: ({ job_id }) => (job_id ? <JobLink id={job_id} /> : NOTHING) },
  { name: 'Sent by', cell: (rejected) => <Sender {...rejected} /> },
  { name: 'Code', cell: ({ code }) => <code class="whole">{code}</code> },
  { name: 'Why', cell: (rejected) => <Cause {...rejected} /> },
]

function Sender({ actor, sender, sent_by }: RejectedCommandView): JSX.Element {
  if (sent_by === undefined) return <span class="text">{actor ?? sender ?? NOTHING}</span>
  return (
    <>
      the job <JobLink id={sent_by} />
    </>
  )
}

function Cause({ error, command, command_encoding, command_truncated }: RejectedCommandView): JSX.Element {
  return (
    <>
      <span class="text">{error}</span>
      {command !== undefined && (
        <details>
          <summary>
            {command_truncated ? 'The start of the command' : 'The command'}
            {command_encoding && ', in base64'}
          </summary>
          <pre tabIndex={0}>{command}</pre>
        </details>
      )}
    </>
  )
}

export function Rejected({ query: { job_id, code, cursor } }: { query: Query }): JSX.Element {
  return (
    <>
      <Heading title="Refused commands">
        <span class="faint">They have changed nothing, and are kept for 7 days.</span>
      </Heading>
      <SearchForm>
        <SearchText name="job_id" label="Job id" value={job_id} isWide />
        <SearchChoice name="code" value={code} any="Any code" choices={REJECTION_CODES} />
        <button>Search</button>
      </SearchForm>
      <LogList
        label="Commands that match"
        path="rejected"
        member="rejected"
        query={{ job_id, code, cursor }}
        columns={COLUMNS}
        keyOf={({ event_id }) => event_id}
        empty="No command has been refused."
      />
    </>
  )
}
