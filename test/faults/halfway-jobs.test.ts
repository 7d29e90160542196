import { play, STORIES } from '../compatibility/halfway-jobs'
import { OpenedNamespace } from '../compatibility/opened-namespace'
import { HALFWAY_JOBS_ARCHIVE } from '../compatibility/stored-namespace'
import { http } from '../support/deployment'
import { until } from '../support/until'

/** Format 2's servers did not say that these wait for their type's pause. */
const DUE_ON_PAUSED_TYPES = [
  '{triggered-past-calendar}a',
  '{triggered-past-calendar}b',
  '{triggered-past-pause}a',
  '{triggered-past-dependency}w',
]
let opened, server

beforeAll(async () => {
  opened = await OpenedNamespace.open(HALFWAY_JOBS_ARCHIVE)
  server = await opened.server()
})

afterAll(() => opened.close())

const storedJobsOf = (name) => opened.answers['/jobs?limit=1000'].jobs.filter(({ key }) => key === name)
const jobsOf = async (name) => (await http(server, 'GET', `/jobs?limit=1000&type=${name}`)).json.jobs

function describeCall({ jobId, attempt, payload, results, children }) {
  const nameOf = (id) => id.split('}')[1]
  const awaited = Object.keys(results ?? {})
    .map(nameOf)
    .join()
  const parts = [
    nameOf(jobId),
    attempt,
    payload,
    awaited && `results:${awaited}`,
    children && `children:${children.succeeded}`,
  ]
  return parts.filter(Boolean).join(' ')
}

test.each(Object.keys(STORIES))('%s reads as format 2 has stored it', async (name) => {
  const { counts } = opened.answers['/types'].types.find(({ type }) => type === name)
  // A takeover looks at held keys again, and may by now have found that the later jobs wait for the calendar too.
  const changing = name === 'ordered-calendar' && { waiting_for: expect.anything(), next_run_at: expect.anything() }
  const jobs = storedJobsOf(name).map((job) => ({
    ...job,
    // A paused job now waits for nothing but its resume.
    waiting_for: job.status === 'PAUSED' ? null : job.waiting_for,
    ...(DUE_ON_PAUSED_TYPES.includes(job.job_id) && { waiting_for: { reason: 'pause', scope: 'type' } }),
    lock_until: job.lock_until && expect.any(String),
    ...changing,
  }))
  expect(await jobsOf(name)).toMatchObject(jobs)
  expect((await http(server, 'GET', '/types')).json.types.find(({ type }) => type === name).counts).toEqual(counts)
})

test('the failed runs are listed', async () => {
  expect((await http(server, 'GET', '/dead')).json).toMatchObject(opened.answers['/dead'])
})

test.each(Object.entries(STORIES))('%s comes to its end', async (name, { after = [], calls: expected }) => {
  for (const step of after) await play(server, opened.tools, name, step)
  const calls = []
  await opened.worker({ [name]: (job) => void calls.push(describeCall(job)) })
  const isIdle = ({ status, next_run_at }) =>
    /SUCCEEDED|CANCELLED/.test(status) || (status === 'PENDING' && next_run_at > '2200')
  // If they never end, the next lines say better what is wrong.
  await until(async () => calls.length >= expected.length && (await jobsOf(name)).every(isIdle), 20_000).catch(() => {})

  const inOrder = (list) => (/^(ordered|parent)/.test(name) ? list : list.toSorted())
  expect(inOrder(calls)).toEqual(inOrder(expected))
  expect((await jobsOf(name)).filter((job) => !isIdle(job))).toEqual([])
})

test('no row is left once the jobs are deleted', async () => {
  const { jobs } = (await http(server, 'GET', '/jobs?limit=1000')).json
  await opened.expectNothingLeftOnceDeleted(jobs.map(({ job_id }) => job_id))
  opened.expectNoErrors()
})
