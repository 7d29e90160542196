import { readExecution } from '../support/bytes'

export const TYPES = ['email', 'report']
const JOB_IDS = ['a', 'b', 'c', 'd', 'e', 'f']
export const TARGET = 'out'
export const LEAD_MS = 1500
const LEASE_MS = 2000
export const STEADY = { jobId: 'steady', cron: '*/5 * * * * *', periodMs: 5000 }

/** Users who race each other over a few jobs, and workers of every degree of reliability. */
export class Workload {
  commands = []
  reports = []
  reads = []
  periods = { [STEADY.jobId]: STEADY.periodMs }
  /** Jobs that are never edited, and whose runs may not overlap. */
  exclusive = ['exclusive']
  watermarks = []
  isCalm = false
  #runAts = new Map()

  constructor(world, { reusesTimes, hasOwnWorkers = true }) {
    Object.assign(this, { world, random: world.random, reusesTimes })
    for (const type of TYPES) world.broker.createTopic(world.names.run(type), world.shardCount)
    world.broker.createTopic(TARGET, 3)
    for (const partition of hasOwnWorkers ? world.runPartitions() : []) this.#consume(partition)
    this.send(STEADY.jobId, { type: 'report', cron: STEADY.cron, max_attempts: 1 })
    this.send('exclusive', {
      type: 'email',
      every: '1s',
      max_attempts: 2,
      timeout: '2s',
      backoff: { initial: '300ms' },
      overlap: this.random.pick(['skip', 'queue', 'replace']),
    })
  }

  act() {
    const { random } = this
    const jobId = random.pick(JOB_IDS)
    const options = () => ({
      type: random.pick(TYPES),
      max_attempts: random.between(1, 3),
      backoff: { initial: '300ms' },
      timeout: '4s',
    })
    random.pick([
      () => this.send(jobId, { ...options(), ...this.#schedule(jobId) }),
      () => this.send(jobId, { ...options(), ...this.#schedule(jobId) }),
      () => this.send(jobId, { op: 'create', ...options(), ...this.#schedule(jobId) }),
      () => this.send(jobId, { op: 'update', ...random.pick([{}, options(), this.#schedule(jobId)]) }),
      () => this.send(jobId, { op: 'cancel' }),
      () => this.send(jobId, { type: 'email', delay: 'soon' }),
      () => this.send(`once-${this.commands.length}`, { ...options(), delay: `${random.between(0, 3000)}ms` }),
      () => this.#read(jobId),
      () => this.send(random.pick([jobId, jobId, 'exclusive']), this.#intervention()),
      () => this.send(random.pick([jobId, jobId, 'exclusive']), this.#intervention()),
      () =>
        this.send(`message-${this.commands.length}`, {
          target: { topic: TARGET, key: `message-${this.commands.length}` },
          delay: '1s',
        }),
      () => random.pick([() => this.world.redrive({}, random.pick([0, 2000])), () => this.#askWatermark()])(),
    ])()
  }

  /** A job whose id has a key, which puts it on another shard than its id would about half the time. */
  sendKeyed() {
    const { random } = this
    const key = random.pick(['acme', 'globex', 'initech'])
    const job = { type: random.pick(TYPES), max_attempts: 2, timeout: '4s', backoff: { initial: '300ms' }, delay: '1s' }
    this.send(`{${key}}once-${this.commands.length}`, { ...job, key: random.pick([key, undefined]) })
  }

  /** Ends all recurring jobs, and makes the workers sound. */
  calmDown() {
    this.isCalm = true
    for (const jobId of [STEADY.jobId, ...this.exclusive, ...JOB_IDS]) {
      if (this.commands.some((command) => command.jobId === jobId)) this.send(jobId, { op: 'resume' })
      if (this.commands.some((command) => command.jobId === jobId && command.recurs)) {
        this.send(jobId, { op: 'cancel' })
      }
    }
  }

  #schedule(jobId) {
    const { random } = this
    if (!this.reusesTimes || !this.#runAts.has(jobId) || random.chance(0.5)) {
      // Never a whole second, which a cron job of the same id might have had.
      this.#runAts.set(
        jobId,
        Math.floor(this.world.now() / 1000 + random.between(-2, 5)) * 1000 + 1 + this.commands.length,
      )
    }
    const policies = random.pick([
      {},
      { overlap: random.pick(['skip', 'queue', 'replace']), misfire: random.pick(['once', 'skip']) },
      { max_runs: random.between(1, 4), misfire: 'all' },
      { spread: '2s', end_at: this.world.now() + random.between(0, 9000) },
    ])
    return random.pick([
      { run_at: this.#runAts.get(jobId) },
      { delay: `${random.between(0, 40_000) % random.pick([2000, 40_000])}ms` },
      { cron: random.pick(['*/3 * * * * *', '*/2 * * * * *']), ...policies },
      { every: '1500ms', ...policies },
    ])
  }

  #intervention() {
    const now = this.world.now()
    const ops = [
      { op: 'pause' },
      { op: 'resume' },
      { op: 'resume' },
      { op: 'trigger' },
      { op: 'retry' },
      { op: 'retry' },
    ]
    return this.random.pick([...ops, { op: 'backfill', from: now - 8000, to: now - 3000 }])
  }

  #askWatermark() {
    const { world } = this
    const shard = world.shardOf(STEADY.jobId)
    void world.owners[shard].shards?.[shard]
      .query(({ core }) => core.checkpoint.watermark, 5000)
      .then((watermark) => {
        const events = world.records('status').filter(({ job_id }) => job_id === STEADY.jobId)
        const times = events.filter(({ event }) => event === 'run.queued').map(({ scheduled_time }) => scheduled_time)
        // It says nothing of runs that were due before their job's command was applied.
        if (watermark) this.watermarks.push({ watermark, times, from: events[0]?.at ?? Infinity })
      })
  }

  send(jobId, fields) {
    const { world, random } = this
    const number = this.commands.length
    const commandId = `command-${number}`
    const payload = [undefined, 'create', 'update', 'debounce'].includes(fields.op)
      ? `{"number":${number},"price":1.10}`
      : undefined
    const json = JSON.stringify({ ...fields, command_id: commandId }).replace(
      /}$/,
      payload ? `,"payload":${payload}}` : '}',
    )
    const { partition, ...placement } = world.placeCommand(jobId)
    for (let copies = random.chance(0.1) ? 2 : 1; copies > 0; copies--) {
      world.produce('jobs', jobId, json, partition)
    }
    this.commands.push({
      jobId,
      commandId,
      payload,
      ...placement,
      op: fields.op,
      recurs: 'cron' in fields || 'every' in fields,
    })
  }

  /** Asks whichever server believes that it is the owner, zombies included. */
  #read(jobId) {
    const { world } = this
    const believers = world.servers.filter(({ shards }) => shards?.[world.shardOf(jobId)].role === 'owner')
    const sentBefore = this.commands.length
    if (believers.length > 0) {
      void world
        .read(jobId, this.random.pick(believers))
        .then((outcome) => outcome && this.reads.push({ jobId, sentBefore, outcome }))
    }
  }

  #anyPartition(kind) {
    return this.random.between(0, this.world.broker.topics.get(this.world.names[kind]).length - 1)
  }

  #consume(partition) {
    let position = 0
    partition.watchers.add(() => {
      for (const { value } of partition.committed(position)) {
        const execution = readExecution(value)
        const holdMs = Math.min((execution.not_before ?? 0) - this.world.now(), LEAD_MS)
        if (holdMs > 0) this.world.time.after(holdMs, () => this.work(execution))
        else this.work(execution)
      }
      position = partition.stableEnd
    })
  }

  work({ job_id, type, scheduled_time, attempt, token }) {
    const { world, random } = this
    const partition = random.chance(0.15) ? this.#anyPartition('status') : undefined
    const say = (delayMs, event, details) =>
      world.time.after(delayMs, () => {
        const report = { event: `attempt.${event}`, job_id, scheduled_time, attempt, token, ...details }
        if (event === 'succeeded') Object.assign(report, this.detailsOfSuccess?.({ job_id, type, token }))
        world.produce('status', job_id, report, partition)
        if (partition === undefined) this.reports.push({ ...report, committedAt: world.now() })
      })
    const start = () => say(5, 'started', { lease_ms: LEASE_MS })
    const sound = () => [start(), say(random.between(6, 300), 'succeeded')]
    const behaviours = [
      sound,
      sound,
      () => say(5, 'succeeded'),
      () => [start(), say(5, 'succeeded', { result: '"quick"' })],
      () => [start(), say(50, 'failed', { error: 'no', retry: random.chance(0.8) })],
      () => [start(), say(50, 'snoozed', { delay_ms: 500 })],
      () => [start(), say(20, 'failed'), say(random.between(21, 900), 'succeeded'), start()],
      () => [sound(), sound(), say(400, 'failed')],
      () => start(),
      () => [start(), say(random.between(2000, 6000), 'succeeded')],
      () => [
        start(),
        ...[1, 2, 3, 4, 5, 6, 7, 8].map((second) => say(second * 1000, 'heartbeat', { progress: second })),
      ],
      // As if its topic were deleted, and made again, before any worker saw it.
      () => world.time.after(random.between(1, 2000), () => world.broker.renewId(world.names.run(type))),
      // As if the execution aged out before any worker saw it.
      () => world.runRetentionMs < 60_000 || sound(),
    ]
    ;(this.isCalm ? sound : random.pick(behaviours))()
  }
}
