import { START } from './world'

const CLOSED = { timezone: 'UTC', hours: '22:00-23:00' }
/** It opens a minute after the simulation starts. */
const LATE_OPENING = { timezone: 'UTC', hours: '09:01-09:00' }
const DEBOUNCED_IDS = ['debounced-a', 'debounced-b']
const ERASED_IDS = ['erased-a', 'erased-b']

/** Jobs with calendars, deadlines and debounces, and operators who delete them. `workload` has the workers. */
export class BusinessWorkload {
  /** What the checker needs: see support/business-rules.ts. */
  facts = { debounced: DEBOUNCED_IDS, expireAfterMs: {}, calendarOf: {}, closedSpans: { office: [], late: [] } }
  #recurringIds = []

  constructor(world, workload, types) {
    Object.assign(this, { world, workload, types, random: world.random })
    world.setCalendar('office', {})
    this.facts.closedSpans.late.push({ from: START, until: START + 60_000 })
  }

  act() {
    const { random, workload, world } = this
    const number = workload.commands.length
    const job = { type: random.pick(this.types), max_attempts: 3, timeout: '4s', backoff: { delays: ['300ms', '1s'] } }
    const delay = `${random.between(0, 2500)}ms`
    const debounce = () =>
      workload.send(random.pick(DEBOUNCED_IDS), {
        ...job,
        op: 'debounce',
        delay,
        max_wait: random.pick(['2s', undefined]),
      })
    random.pick([
      debounce,
      debounce,
      () => this.#sendTimed(`timed-${number}`, { ...job, delay }),
      () =>
        this.#sendTimed(`timed-${number}`, {
          ...job,
          ...random.pick([{ delay }, this.#recurrence(`timed-${number}`)]),
        }),
      () => this.#setOffice(random.pick([{}, CLOSED, { ...CLOSED, if_closed: 'skip' }, null])),
      () =>
        workload.send(random.pick(ERASED_IDS), {
          ...job,
          max_attempts: 1,
          ...random.pick([{ delay }, { every: '700ms', max_runs: 6 }]),
        }),
      () => workload.send(random.pick(ERASED_IDS), { op: 'delete' }),
      () => workload.send(`parked-${number}`, { ...job, delay: '300d' }),
      () => world.bulk(random.pick(['pause', 'resume']), { prefix: random.pick(['timed-', 'debounced-']) }),
      () => world.bulk('delete', { prefix: random.pick(['erased-', 'parked-']) }),
    ])()
  }

  /** Call it before each round of settling: a bulk operation misses a job whose command is still on its way. */
  calmDown(round) {
    const { world, workload } = this
    this.#setOffice({})
    world.bulk('resume', { status: 'paused' })
    world.bulk('cancel', { prefix: 'parked-' })
    if (round === 1) for (const jobId of this.#recurringIds) workload.send(jobId, { op: 'cancel' })
  }

  #recurrence(jobId) {
    this.#recurringIds.push(jobId)
    return { every: '2s', overlap: this.random.pick(['allow', 'skip', 'queue', 'replace']) }
  }

  #sendTimed(jobId, job) {
    const { random, facts } = this
    const calendar = random.pick(['office', 'office', 'office', 'office', undefined, undefined, 'late'])
    const expireAfterMs = random.pick([1000, 3000, undefined])
    facts.calendarOf[jobId] = calendar
    facts.expireAfterMs[jobId] = expireAfterMs
    this.workload.send(jobId, {
      ...job,
      calendar: calendar === 'late' ? LATE_OPENING : calendar,
      expire_after: expireAfterMs && `${expireAfterMs}ms`,
      spread: random.pick(['1s', undefined]),
    })
  }

  #setOffice(calendar) {
    const { world } = this
    const spans = this.facts.closedSpans.office
    if (spans.at(-1)?.until === Infinity) spans.at(-1).until = world.now()
    if (!calendar || calendar.hours) spans.push({ from: world.now(), until: Infinity })
    world.setCalendar('office', calendar)
  }
}
