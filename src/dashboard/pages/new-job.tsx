import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { zoneName } from '../parts/format'
import { Choice, Field, Form, refuseBrokenPayload, wholeNumberOr } from '../parts/forms'
import { Heading } from '../parts/layout'
import { refusePastTime, timingOf, WhenFields } from '../parts/schedule'
import { announce } from '../parts/toast'
import { command } from '../state/commands'
import { randomId } from '../state/repeats'
import { go, type Query } from '../state/location'

async function create(values: Query): Promise<void> {
  const { payload, max_attempts, delays, ...fields } = values
  refuseBrokenPayload(payload)
  refusePastTime(values)
  const job = {
    ...fields,
    ...timingOf(values),
    run_overdue: undefined,
    op: 'create',
    max_attempts: wholeNumberOr(max_attempts),
    backoff: delays && { delays },
  }
  announce(await command(job, 'The job is scheduled.', payload))
  go('job', { id: fields.job_id })
}

export function NewJob(): JSX.Element {
  // Made here and once, so that the preview is of this id, and sending the form again cannot make a second job.
  const [job_id] = useState(randomId)
  return (
    <div class="narrow">
      <Heading title="New job" />
      <section class="card" aria-label="The job">
        <Form submit="Schedule" onSubmit={(values) => create({ job_id, ...values })}>
          <div class="pair">
            <Field name="type" label="Type" placeholder="email" hint="Which workers run it." isRequired />
            <Field
              name="job_id"
              label="Job id"
              placeholder={job_id}
              hint="Empty for this new one. {acme}invoice-42 has the key acme."
            />
          </div>
          <Field
            name="payload"
            label="Payload"
            kind="lines"
            placeholder={'{ "to": "a@example.com" }'}
            hint="JSON, which the handler gets as it is."
          />
          <WhenFields
            initial={{ delay: '0s', timezone: zoneName() }}
            previewOf={(values) => ({ ...timingOf(values), job_id: values.job_id ?? job_id })}
          />
          <div class="pair">
            <Field name="max_attempts" label="Attempts at most" placeholder="10" />
            <Field name="timeout" label="Timeout of each" placeholder="15m" />
            <Field
              name="delays"
              label="Waits between attempts"
              placeholder="1d, 3d, 7d"
              hint="Empty to start at 5s, and triple."
            />
            <Choice
              name="priority"
              label="Priority"
              hint="High or low makes the type paced."
              choices={{ '': 'Normal', high: 'High', low: 'Low' }}
            />
          </div>
          <details>
            <summary>Wait for other jobs</summary>
            <div class="pair">
              <Field name="after" label="After" placeholder="orders, refunds" hint="Job ids, with commas between." />
              <Choice name="if_failed" label="If one fails" choices={{ '': 'Cancel this job', run: 'Run it anyway' }} />
              <Field name="parent" label="Parent" hint="The id of a job that counts this one as a child." />
              <Field name="children" label="Children" hint='How many it waits for, or "open".' />
            </div>
          </details>
        </Form>
      </section>
    </div>
  )
}
