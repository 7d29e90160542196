import { recurs, SCHEDULE_FIELDS } from '../../support/job-lives'
import { KEYS, TARGET, TYPES } from './mix'

/** A simulation's clock comes to 09:01 after a few seconds. The first of these opens then, and the second closes. */
export const INLINE_CALENDARS = ['09:01-09:00', '09:02-09:01'].map((hours) => ({ hours, timezone: 'UTC' }))
const PARENT_COUNT = 2

/** Makes up job ids, and the fields of commands. */
export class Jobs {
  /** Every id so far. None is part of another, so a search of stored bytes can tell them apart. */
  ids = []
  #usualTypes = new Map()
  #runAts = new Map()
  #timeCount = 0

  constructor(world, mix) {
    Object.assign(this, { world, mix, random: world.random })
    this.busyType = this.random.pick(TYPES)
    this.contestedIds = Array.from({ length: mix.idCount }, () => this.newId())
    this.parentIds = this.contestedIds.slice(0, PARENT_COUNT)
  }

  has(feature) {
    return this.random.chance(this.mix.odds[feature])
  }

  anyKey() {
    return this.random.pick(KEYS.slice(0, this.mix.keyCount))
  }

  /** The order of ids says nothing of the order in which they were made. */
  newId(key = this.has('key') ? this.anyKey() : null, type = this.random.pick([this.busyType, this.anyType()])) {
    const name = `job-${this.random.pick([...'abcd'])}${String(this.ids.length).padStart(3, '0')}.`
    const jobId = key ? `{${key}}${name}` : name
    this.ids.push(jobId)
    this.#usualTypes.set(jobId, type)
    return jobId
  }

  anyId() {
    const { random } = this
    return random.pick(random.pick([this.contestedIds, this.contestedIds, this.ids.slice(-5), this.ids]))
  }

  anyType() {
    return this.random.pick([this.busyType, ...TYPES])
  }

  /** The fields of an `upsert` or a `create`. */
  definition(jobId) {
    const schedule = this.has('recurrence') ? this.#recurrence() : this.has('time') ? this.#time(jobId) : {}
    const links = recurs(schedule) ? {} : this.#links(jobId)
    return { ...this.#options(jobId), ...schedule, ...links }
  }

  /** A few jobs that have mostly run before, and that make a chain or a parent with its children. */
  pipeline() {
    const { random } = this
    const ids = [...new Set(Array.from({ length: random.between(2, 4) }, () => this.anyId()))]
    if (this.has('parent')) return this.#family(random.pick(this.parentIds), ids)
    const [steps, isShuffled] = [[], random.chance(0.5)]
    for (const [index, jobId] of ids.entries()) {
      const links = { ...this.#links(jobId), after: index > 0 ? [ids[index - 1]] : undefined }
      if (!links.after && !links.children) delete links.if_failed
      steps.splice(isShuffled ? random.between(0, index) : index, 0, {
        jobId,
        fields: { ...this.#options(jobId), ...links },
      })
    }
    return steps
  }

  /** The fields of a `debounce`. */
  debounce(jobId) {
    const { random } = this
    const delay = `${random.between(0, 1500)}ms`
    return { ...this.#options(jobId), delay, max_wait: random.pick(['2s', undefined]) }
  }

  /** The fields of an `update`: some of a new definition, where null resets one. */
  changes(jobId) {
    const { random } = this
    const definition = this.definition(jobId)
    const some = (...names) => Object.fromEntries(names.map((name) => [name, definition[name] ?? null]))
    return random.pick([
      () => ({}),
      () => some('max_attempts'),
      () => ({ type: this.anyType() }),
      () => some(random.pick(['priority', 'calendar', 'expire_after', 'alert_after', 'spread', 'target'])),
      () => some(random.pick(['after', 'parent', 'parent', 'children', 'if_failed'])),
      () => some(random.pick(['overlap', 'max_runs', 'end_at'])),
      () => some(...SCHEDULE_FIELDS.filter((name) => name in definition)),
      () => definition,
    ])()
  }

  #family(parent, ids) {
    const stepOf = (jobId, links) => ({ jobId, fields: { ...this.#options(jobId), ...links } })
    const steps = ids.flatMap((jobId) => (jobId === parent ? [] : stepOf(jobId, { parent })))
    return steps.toSpliced(this.random.between(0, steps.length), 0, stepOf(parent, { children: steps.length || 1 }))
  }

  #options(jobId) {
    const { random } = this
    const options = {
      type: random.chance(0.93) ? this.#usualTypes.get(jobId) : this.anyType(),
      max_attempts: random.between(1, 3),
      backoff: random.pick([{ initial: '300ms' }, { delays: ['300ms', '1500ms'] }]),
      timeout: '3s',
    }
    if (this.has('priority')) options.priority = random.pick(['high', 'low'])
    if (this.has('spread')) options.spread = '1s'
    if (this.has('calendar')) options.calendar = this.#calendar()
    if (this.has('expiry')) options.expire_after = random.pick(['1s', '3s'])
    if (this.has('alert')) options.alert_after = random.pick(['1s', '3s'])
    if (this.has('target')) options.target = { topic: TARGET, key: jobId }
    return options
  }

  #calendar() {
    const { random } = this
    return random.chance(0.5)
      ? 'office'
      : { ...random.pick(INLINE_CALENDARS), if_closed: random.pick(['wait', 'skip']) }
  }

  #time(jobId) {
    const { random, world, mix } = this
    // A job that has been forgotten may use a run key again, so only other seeds try to.
    if (mix.forgets || !this.#runAts.has(jobId) || random.chance(0.5)) {
      // Never a whole second, which a cron job of the same id might have had.
      const second = Math.floor(world.now() / 1000 + random.between(-2, 3))
      this.#runAts.set(jobId, second * 1000 + 1 + (this.#timeCount++ % 999))
    }
    if (random.chance(0.45)) return { run_at: this.#runAts.get(jobId) }
    return { delay: random.chance(0.9) ? `${random.between(0, 2500)}ms` : random.pick(['30s', '300d']) }
  }

  #recurrence() {
    const { random } = this
    const now = this.world.now()
    const maybe = (value) => (random.chance(0.3) ? value : undefined)
    const schedule = random.pick([
      { cron: '1/3 * * * * *' },
      { cron: '*/2 * * * * *' },
      { every: '1500ms' },
      { rrule: `FREQ=SECONDLY;INTERVAL=2${random.pick(['', ';COUNT=4', ';BYMINUTE=1'])}` },
      { every: '1500ms', start_at: now + random.between(-2000, 2000) },
      {
        every: random.pick(['1 day', '1 month']),
        timezone: 'Europe/Paris',
        start_at: now + random.between(-2000, 2000),
      },
    ])
    return {
      ...schedule,
      overlap: random.pick([undefined, 'allow', 'skip', 'queue', 'replace']),
      misfire: maybe(random.pick(['once', 'skip', 'all'])),
      max_runs: maybe(random.between(1, 4)),
      end_at: maybe(now + random.between(-1000, 7000)),
    }
  }

  #links(jobId) {
    const { random } = this
    const links = {}
    const isParent = this.parentIds.includes(jobId)
    if (this.has('after')) {
      links.after = [...new Set(Array.from({ length: random.pick([1, 1, 2, 3]) }, () => this.anyId()))]
    }
    if (this.has('parent') && (!isParent || random.chance(0.2))) {
      links.parent = random.chance(0.9) ? random.pick(this.parentIds) : this.anyId()
    }
    if (this.mix.odds.parent > 0 && random.chance(isParent ? 0.85 : 0.03)) {
      links.children = random.pick([1, 2, 2, 3, 4, 'open'])
    }
    if ((links.after ?? links.children) && random.chance(0.3)) links.if_failed = 'run'
    return links
  }
}
