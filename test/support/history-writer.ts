/** Writes a history. Each call is a commit of its own, 10 ms after the last, and all shards hear of it at once. */
export class HistoryWriter {
  now = 0
  commands = []
  followUps = []
  events = []
  executions = []
  deadLetters = []
  reads = []
  quietTimes = []
  #runTimes = new Map()

  constructor(facts) {
    Object.assign(this, facts)
  }

  /** Has the next call share the last one's commit. */
  get atOnce() {
    this.now -= 10
    return this
  }

  wait(ms) {
    this.now += ms
    return this
  }

  event(event, job_id, status, details) {
    const at = (this.now += 10)
    const scheduled_time = event === 'job.cancelled' || event === 'job.deleted' ? undefined : this.#runTimes.get(job_id)
    this.events.push({
      event,
      job_id,
      type: 't',
      status,
      at,
      scheduled_time,
      event_id: `e${this.events.length}`,
      ...details,
    })
    this.quietTimes.push(at + 1)
    return this
  }

  command(jobId, op, event, status, { sentBy, time, call, types, ...fields } = {}) {
    const commandId = `c${this.events.length}`
    const payload = ['upsert', 'update', 'debounce', 'callback'].includes(op) ? '1' : undefined
    const command = {
      jobId,
      commandId,
      op,
      fields,
      payload,
      call,
      types,
      sentAt: this.now + 5,
      committedAt: this.now + 5,
    }
    if (sentBy) this.followUps.push({ ...command, sentAt: undefined, committedAt: undefined, sentBy, result: '1' })
    else this.commands.push(command)
    if (time !== undefined) this.#runTimes.set(jobId, time)
    return this.event(event, jobId, status, { command_id: commandId })
  }

  /** Refuses an upsert from a sender who has only these types. */
  forbid(jobId, types) {
    this.command(jobId, 'upsert', 'command.rejected', undefined, { type: 't', types })
    this.events.at(-1).code = 'forbidden'
    return this
  }

  schedule(jobId, fields) {
    return this.command(jobId, 'upsert', 'job.scheduled', 'PENDING', { time: this.now + 10, ...fields })
  }

  dispatch(jobId, details, time = this.#runTimes.get(jobId)) {
    this.#runTimes.set(jobId, time)
    this.event('run.queued', jobId, 'QUEUED')
    const token = `t${this.events.length}`
    this.executions.push({ job_id: jobId, scheduled_time: time, timestamp: this.now, token, payload: '1', ...details })
    return this
  }

  succeed(jobId, status = 'SUCCEEDED') {
    this.events.push({ event: 'attempt.succeeded', job_id: jobId, scheduled_time: this.#runTimes.get(jobId) })
    return this.event('run.succeeded', jobId, status, { result: '1' })
  }

  fail(jobId, status = 'FAILED', details = {}) {
    this.deadLetters.push({ job_id: jobId, scheduled_time: this.#runTimes.get(jobId) })
    return this.event('run.failed', jobId, status, details)
  }

  run(jobId, details) {
    return this.dispatch(jobId, details).succeed(jobId)
  }

  runAll(...jobIds) {
    for (const jobId of jobIds) this.run(jobId)
    return this
  }

  cancel(jobId, op = 'cancel') {
    this.event('run.cancelled', jobId, 'CANCELLED')
    return this.atOnce.command(jobId, op, op === 'cancel' ? 'job.cancelled' : 'job.deleted', 'CANCELLED')
  }

  read(jobId, job, more) {
    this.now += 10
    const outcome = { job: job && { payload: '1', waiters: [], history: [], ...job } }
    this.reads.push({ jobId, sentAt: this.now, answeredAt: this.now, outcome, ...more })
    return this
  }

  /** Tells this part only if the condition holds. */
  if(condition, tell) {
    return condition ? tell(this) : this
  }
}
