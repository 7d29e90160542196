// A worker over HTTP for the conformance cases, with the bug that its argument names.
const { setTimeout: sleep } = require('node:timers/promises')
const { parse, stringify } = require('lossless-json')

const { DUEWHEEL_URL, DUEWHEEL_TOKEN } = process.env
const has = (bug) => process.argv[2] === bug
const json = has('64-bit-numbers') ? JSON : { parse, stringify }
const running = new Map()

async function post(route, body) {
  const request = { method: 'POST', headers: { authorization: `Bearer ${DUEWHEEL_TOKEN}` }, body: json.stringify(body) }
  for (; ; await sleep(200)) {
    const response = await fetch(`${DUEWHEEL_URL}/work/conformance/${route}`, request).catch(() => null)
    if (response?.ok) return json.parse(await response.text())
    if (response?.status === 413) throw new Error('too large')
    if (has('server-restart') && route === 'reports') return { abort: [] }
  }
}

async function report({ job_id, scheduled_time, token }, event, fields) {
  const { abort } = await post('reports', {
    reports: [{ event: `attempt.${event}`, job_id, scheduled_time, token, ...fields }],
  })
  if (abort.length > 0 && !has('cancel')) running.get(token)?.stop.abort()
}

async function handle(execution, signal, checkpoint) {
  const { job_id, attempt, payload, ...rest } = execution
  const { action, value, until, ms, times } = payload
  if (has('unknown-fields') && rest.future_text) return ['failed', { error: 'unknown field' }]
  if (action === 'fail' && Number(attempt) === 1) return ['failed', { retry: !has('retry') }]
  if (action === 'reject') return ['failed', { retry: has('permanent-failure') }]
  if (action === 'snooze' && Date.now() < until) return [has('snooze') ? 'failed' : 'snoozed', { delay_ms: 1000 }]
  if (action === 'wait' && rest.callback) return ['succeeded', { result: rest.callback }]
  if (action === 'wait') return ['snoozed', { delay_ms: 3_600_000, callback: !has('callback') }]
  if (action === 'save' && Number(attempt) > 1) return ['succeeded', { result: rest.checkpoint }]
  if (action === 'save') {
    console.log('started', job_id)
    const saved = has('checkpoint') ? Promise.resolve() : checkpoint(value)
    return [
      'failed',
      {
        retry: await saved.then(
          () => true,
          () => false,
        ),
      },
    ]
  }
  for (let count = 0; action === 'advance' && count < times; count++) {
    await sleep(Number(ms)).then(() => checkpoint(count))
  }
  // It takes a run that has been started before for one that has been done.
  if (action === 'sleep' && !(has('kill') && (await wasLost(job_id)))) {
    console.log('started', job_id)
    await sleep(Number(ms), null, { signal }).catch(() => console.log('stopped', job_id))
  }
  if (has('unicode')) return ['succeeded', { result: JSON.parse(Buffer.from(stringify(value)).toString('latin1')) }]
  return ['succeeded', { result: has('success') ? stringify(value) : value }]
}

async function wasLost(jobId) {
  const response = await fetch(`${DUEWHEEL_URL}/jobs/${jobId}`, {
    headers: { authorization: `Bearer ${DUEWHEEL_TOKEN}` },
  })
  return (await response.json()).history[0]?.outcome === 'lost'
}

async function run(execution) {
  const stop = new AbortController()
  running.set(execution.token, { execution, stop })
  const heartbeats = setInterval(() => report(execution, 'heartbeat'), 500)
  const timeOut = () => report(execution, 'failed', { code: 'timeout' }).then(() => stop.abort())
  const timeout = has('timeout') ? null : setTimeout(timeOut, Number(execution.timeout_ms))
  const outcome = await handle(execution, stop.signal, (checkpoint) => {
    if (!has('checkpoint-timeout')) timeout?.refresh()
    return report(execution, 'heartbeat', { checkpoint })
  })
  clearInterval(heartbeats)
  clearTimeout(timeout)
  if (!stop.signal.aborted) await report(execution, ...outcome)
  running.delete(execution.token)
}

let isStopping = false
process.on('SIGTERM', async () => {
  isStopping = true
  await post('claim', { worker: 'faulty', max: 0 })
  await sleep(3000)
  const ending = has('drain') ? ['failed'] : ['snoozed', { delay_ms: 0, handed_back: true }]
  for (const { execution } of running.values()) await report(execution, ...ending)
  process.exit()
})

void (async () => {
  while (!isStopping) (await post('claim', { worker: 'faulty', max: 4 })).executions.forEach(run)
})()
