import { START } from '../world'
import { INLINE_CALENDARS } from './jobs'
import { KEYS, TARGET, TYPES } from './mix'

const MINUTE_MS = 60_000
const CLOSED = { hours: '22:00-23:00', timezone: 'UTC' }
const RATES = [
  { count: 1, periodMs: 150 },
  { count: 3, periodMs: 500 },
]

const perKeyOf = ({ concurrency = null, rate, ordered = false }) => ({
  concurrency,
  rate: rate ? `${rate.count}/${rate.periodMs}ms` : null,
  ordered,
})

/** Changes the settings of types, keys and calendars, and starts bulk operations and redrives. */
export class Operator {
  /** For the checker: see support/key-rules.ts and support/business-rules.ts. */
  pacing = {}
  pausedKeys = []
  closedSpans = {
    office: [],
    [INLINE_CALENDARS[0].hours]: [{ from: START, until: START + MINUTE_MS }],
    [INLINE_CALENDARS[1].hours]: [{ from: START + MINUTE_MS, until: START + 2 * MINUTE_MS }],
  }
  /** The limits of the other types stay as they are, so that the checker can hold their keys to them. */
  #changingTypes = []

  constructor(world, mix, jobs) {
    const { random } = world
    Object.assign(this, { world, mix, jobs, random })
    world.broker.createTopic(TARGET, 3)
    world.setCalendar('office', {})
    for (const type of TYPES) this.#setUp(type)
    const changeType = (change) => this.#changingTypes.length > 0 && change(random.pick(this.#changingTypes))
    this.act = mix.weigh(random, {
      bulk: [3, () => world.bulk(random.pick(['pause', 'resume', 'resume', 'cancel', 'delete']), this.#anyFilter())],
      pauseAndResume: [2, () => this.#pauseForAWhile()],
      redrive: [2, () => world.redrive(random.pick([{}, { skip_superseded: true }]), random.pick([0, 2000]))],
      calendar: [3, () => this.setOffice(random.pick([{}, {}, CLOSED, { ...CLOSED, if_closed: 'skip' }, null]))],
      pacing: [2, () => changeType((type) => this.#changePacing(type))],
      keyLimit: [1, () => changeType((type) => this.#limitKey(type))],
      keyPause: [1, () => this.#pauseKey()],
    })
  }

  /** Null deletes it. */
  setOffice(calendar) {
    const { world } = this
    const spans = this.closedSpans.office
    if (spans.at(-1)?.until === Infinity) spans.at(-1).until = world.now()
    if (!calendar || calendar.hours) spans.push({ from: world.now(), until: Infinity })
    world.setCalendar('office', calendar)
  }

  /** Undoes the settings that are meant to hold jobs back. A calendar that is missing is left for a finding to name. */
  calmDown() {
    const { world } = this
    this.isCalm = true
    if (world.config.calendars.byName.get('office')) this.setOffice({})
    for (const type of TYPES) {
      for (const key of world.config.keys.keysOf(type)) {
        world.config.keys.change(type, key, { paused: false, rate: null })
      }
    }
    for (const type of this.#changingTypes) {
      const { per_key: perKey } = world.config.types.get(type) ?? {}
      if (perKey?.rate) world.setType(type, { per_key: { ...perKey, rate: null } })
    }
  }

  #setUp(type) {
    const { world, random, mix } = this
    world.broker.createTopic(world.names.run(type), world.shardCount)
    if (mix.leadMs > 0) {
      world.time.after(random.pick([0, 5000]), () => world.setType(type, { leadMs: random.pick([200, mix.leadMs]) }))
    }
    if (mix.odds.key > 0 && random.chance(mix.hasFlood ? 0.9 : 0.5)) {
      this.pacing[type] = this.#anyLimits()
      return world.setType(type, { per_key: perKeyOf(this.pacing[type]) })
    }
    if (random.chance(0.5)) return
    this.#changingTypes.push(type)
    if (random.chance(0.5)) this.#changePacing(type)
  }

  #anyLimits() {
    const { random } = this
    const limited = { concurrency: random.pick([undefined, undefined, 1, 2]), rate: random.pick(RATES) }
    const ordered = [{ ordered: true }, { ordered: 'strict' }]
    return random.pick([{}, limited, ...ordered, ...(this.mix.hasFlood ? [{}, limited] : ordered)])
  }

  #changePacing(type) {
    const { random } = this
    const limits = random.chance(0.15) ? { rate: { count: 1, periodMs: 3_600_000 } } : this.#anyLimits()
    const paced = random.pick([null, true, false])
    this.world.setType(type, { paced, per_key: paced !== false && random.chance(0.7) ? perKeyOf(limits) : null })
  }

  #limitKey(type) {
    const limit = this.random.pick([{ rate: '1/1h' }, { concurrency: 1 }, { rate: null, concurrency: null }])
    this.world.config.keys.change(type, this.jobs.anyKey(), limit)
  }

  #pauseKey() {
    const { random, jobs } = this
    const key = random.pick([jobs.anyKey(), KEYS.at(-1)])
    this.pausedKeys.push(key)
    this.world.config.keys.change(
      jobs.anyType(),
      key,
      random.pick([{ paused: true }, { paused: false }, { weight: 3 }]),
    )
  }

  #anyFilter() {
    const { random, jobs } = this
    const prefix = jobs.has('key') ? `{${jobs.anyKey()}}` : `job-${random.pick([...'abcd'])}`
    return random.pick([
      { prefix },
      { prefix },
      { type: jobs.anyType() },
      { status: random.pick(['pending', 'pending', 'paused', 'running', 'failed']) },
    ])
  }

  #pauseForAWhile() {
    const { world, random } = this
    const filter = { ...this.#anyFilter(), status: undefined }
    const { id } = world.bulk('pause', filter)
    world.time.after(random.between(0, 2000), () => world.bulk('resume', random.pick([filter, { undoes: id }])))
  }
}
