import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { announce, Field, Form, wholeNumberOr } from '../parts/forms'
import { Heading } from '../parts/layout'
import { WhenFields } from '../parts/schedule'
import { command, Failure, right } from '../state/api'
import { go, type Query } from '../state/location'

async function create({ payload, max_attempts, ...fields }: Query): Promise<void> {
  try {
    // It is sent as it was typed, so it must be one whole value.
    JSON.parse(payload ?? 'null')
  } catch (error) {
    throw new Failure('invalid_field', `payload: is not JSON (${(error as Error).message})`, 'payload')
  }
  const { job_id, outcome } = await command(
    { ...fields, op: 'create', max_attempts: wholeNumberOr(max_attempts) },
    payload,
  )
  announce(
    outcome === 'created'
      ? 'The job is scheduled.'
      : outcome === 'unchanged'
        ? 'The same job was there already.'
        : 'Kafka has the job.',
  )
  go('job', { id: job_id! })
}

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

export function NewJob(): JSX.Element {
  // Made here and once, so that sending the form again after an unknown outcome cannot make a second job.
  const [job_id] = useState(randomId)
  return (
    <div class="narrow">
      <Heading title="New job" />
      {right.use() === 'read' ? (
        <p class="notice warn">Your token may only read.</p>
      ) : (
        <section class="card" aria-label="The job">
          <Form submit="Schedule" onSubmit={(values) => create({ job_id, ...values })}>
            <div class="pair">
              <Field name="type" label="Type" placeholder="email" hint="Which workers run it." isRequired />
              <Field name="job_id" label="Job id" placeholder={job_id} hint="Empty for this new one." />
            </div>
            <Field
              name="payload"
              label="Payload"
              kind="lines"
              placeholder={'{ "to": "a@example.com" }'}
              hint="JSON, which the handler gets as it is."
            />
            <WhenFields initial={{ delay: '0s' }} />
            <div class="pair">
              <Field name="max_attempts" label="Attempts at most" placeholder="10" />
              <Field name="timeout" label="Timeout of each" placeholder="15m" />
            </div>
          </Form>
        </section>
      )}
    </div>
  )
}
