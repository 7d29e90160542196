import { readExecution } from '../support/bytes'
import { TYPES } from './workload'

const KEYS = ['acme', 'globex', 'initech', 'umbrella']
const RATES = [
  { count: 1, periodMs: 150 },
  { count: 3, periodMs: 500 },
]
const FLOOD_JOBS = 40
const LEASE_MS = 2000
/** Its settings, and those of its keys, keep changing. So only the rules for all types apply to it. */
const CHANGING_TYPE = 'changing'

/** Tenants with jobs of paced types, and workers that stall, fail, send only results or say nothing. */
export class KeyedWorkload {
  commands = []
  starts = []
  #isCalm = false
  #jobIds = []
  #stalledUntil = 0

  constructor(world) {
    const { random } = world
    Object.assign(this, { world, random })
    this.pacing = {
      fair: {},
      limited: { concurrency: random.pick([undefined, undefined, 1, 2]), rate: random.pick(RATES) },
      ordered: { ordered: random.pick([true, 'strict']) },
    }
    for (const [type, { concurrency = null, rate, ordered = false }] of Object.entries(this.pacing)) {
      world.setType(type, { per_key: { concurrency, rate: rate ? `${rate.count}/${rate.periodMs}ms` : null, ordered } })
    }
    world.setType(CHANGING_TYPE, { paced: true })
    for (const type of this.#types) {
      world.broker.createTopic(world.names.run(type), world.shardCount)
      for (const partition of world.broker.topics.get(world.names.run(type))) this.#consume(partition)
    }
    const runAt = world.now() + random.between(1000, 8000)
    for (const key of [...Array(FLOOD_JOBS).fill(KEYS[0]), ...KEYS]) this.#schedule('fair', key, { run_at: runAt })
    for (const key of Array(4).fill(KEYS).flat()) this.#schedule('limited', key, { run_at: runAt })
  }

  get #types() {
    return [...Object.keys(this.pacing), CHANGING_TYPE]
  }

  act() {
    const { random, world } = this
    const key = random.pick(KEYS)
    const scheduleSome = (type) => {
      for (let count = random.between(1, 5); count > 0; count--) {
        const time = random.pick([{}, {}, { run_at: world.now() + random.between(-2000, 2000) }])
        this.#schedule(type, key, { ...time, priority: random.pick(['high', undefined, undefined, 'low']) })
      }
    }
    random.pick([
      () => scheduleSome('limited'),
      () => scheduleSome('ordered'),
      () => scheduleSome(CHANGING_TYPE),
      () => this.#send(random.pick(this.#jobIds.slice(-20)), { op: random.pick(['cancel', 'retry', 'dismiss']) }),
      () => (this.#stalledUntil = world.now() + random.between(100, 1500)),
      () => changePacing(world, CHANGING_TYPE),
      () =>
        world.config.keys.change(
          CHANGING_TYPE,
          key,
          random.pick([{ paused: true }, { paused: false }, { rate: '1/1h' }, { concurrency: 1 }, { weight: 3 }]),
        ),
    ])()
  }

  /** Lifts what only an operator can lift, and makes the workers sound. Call it again while runs may still fail. */
  calmDown() {
    const { world } = this
    if (!this.#isCalm) {
      for (const key of KEYS) world.config.keys.change(CHANGING_TYPE, key, { paused: false, rate: null })
    }
    if (!this.#isCalm) world.setType(CHANGING_TYPE, { per_key: null })
    this.#isCalm = true
    const latest = new Map(world.records('status').flatMap((event) => (event.event_id ? [[event.job_id, event]] : [])))
    const dismissed = new Set(this.commands.filter(({ isCalm }) => isCalm).map(({ jobId }) => jobId))
    for (const { job_id, type, status } of latest.values()) {
      if (type === 'ordered' && status === 'FAILED' && !dismissed.has(job_id)) this.#send(job_id, { op: 'dismiss' })
    }
  }

  /** A worker that is told to drop an execution may have started it all the same, and the shard cannot know when. */
  startsNotAborted() {
    const aborted = new Set(this.world.records('control').map(({ token }) => token))
    return this.starts.filter(({ token }) => !aborted.has(token))
  }

  #schedule(type, key, fields) {
    const jobId = `{${key}}${type}-${this.commands.length}`
    this.#jobIds.push(jobId)
    this.#send(jobId, { type, max_attempts: 2, timeout: '3s', backoff: { initial: '300ms' }, payload: 0, ...fields })
  }

  #send(jobId, fields) {
    const { world, random } = this
    const commandId = `keyed-${this.commands.length}`
    const recordKey = random.chance(0.3) ? jobId.slice(0, jobId.indexOf('}') + 1) : jobId
    const { partition, ...placement } = world.placeCommand(jobId)
    world.produce('jobs', recordKey, { ...fields, job_id: jobId, command_id: commandId }, partition)
    const payload = fields.op ? undefined : '0'
    this.commands.push({ jobId, commandId, payload, ...placement, op: fields.op, isCalm: this.#isCalm })
  }

  #consume(partition) {
    let position = 0
    partition.watchers.add(() => {
      for (const { value } of partition.committed(position)) {
        // A worker can be slow with one execution, as when it is handed to another in a rebalance.
        const slowMs = this.random.chance(0.2) ? this.random.between(0, 500) : 0
        const waitMs = this.#isCalm ? 0 : Math.max(this.#stalledUntil - this.world.now(), slowMs)
        this.world.time.after(waitMs, () => this.#work(readExecution(value)))
      }
      position = partition.stableEnd
    })
  }

  #work(execution) {
    const { job_id, type, token } = execution
    const { world, random } = this
    const say = (delayMs, event, details) => world.time.after(delayMs, () => world.report(execution, event, details))
    const start = () => say(2, 'started', { lease_ms: LEASE_MS })
    const sound = () => [start(), say(random.between(3, 100), 'succeeded')]
    const behaviours = [
      ...Array(6).fill(sound),
      () => say(random.between(3, 300), 'succeeded'),
      () => [start(), say(20, 'failed', { retry: random.chance(0.7), hold_key: type !== 'fair' })],
      () => [start(), say(20, 'snoozed', { delay_ms: 400, hold_key: type !== 'fair' && random.chance(0.5) })],
      start,
      // While a type is not paced, an execution with no report waits for its topic's retention.
      () => type === CHANGING_TYPE && sound(),
    ]
    this.starts.push({ job_id, type, token, at: world.now() })
    ;(this.#isCalm ? sound : random.pick(behaviours))()
  }
}

export function changePacing(world, type = world.random.pick([...TYPES, 'message'])) {
  const { random } = world
  const limits = { concurrency: null, rate: null, ordered: false }
  const perKey = random.pick([{ concurrency: 1 }, { rate: '1/1h' }, { ordered: true }, { ordered: 'strict' }])
  const isKeyed = type === CHANGING_TYPE && random.chance(0.7)
  world.hasPacedTypes = true
  world.setType(type, { paced: random.chance(0.6), per_key: isKeyed ? { ...limits, ...perKey } : null })
}
