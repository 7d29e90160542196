import { SimulatedWorker } from '../worker'

const TICK_MS = 100

/** What operators and Kafka do to an empty group's offsets. `earlier` has them as they were at some earlier time. */
const OFFSET_FAULTS = [
  (group) => Object.assign(group, { offsets: new Map(), generation: 0 }),
  ({ offsets }) => offsets.forEach((_, log) => offsets.set(log, { offset: 0, metadata: '' })),
  ({ offsets }) => offsets.forEach(({ metadata }, log) => offsets.set(log, { offset: 0, metadata })),
  // A rewind that the servers' offset keeper has committed again.
  ({ offsets }) => offsets.forEach((_, log) => offsets.set(log, { offset: 0, metadata: 'duewheel' })),
  (group, earlier) => (group.offsets = new Map(earlier)),
]

/** A worker that falls behind, stops, dies, misses aborts, and finds its group's offsets changed. */
export class RealWorker {
  /** For the checker: see support/start-rules.ts. */
  handlerStarts = []
  #group = { generation: 0, offsets: new Map() }
  /** The group's offsets each time that a worker has left. */
  #backups = [new Map()]
  #worker = null
  #slots = 100
  /** How the worker ends at its next tick. */
  #ending = null

  /** `work` runs an execution, and reports on it at once. */
  constructor(world, types, work) {
    Object.assign(this, { world, random: world.random, types, work })
    world.workerCount = 0
    world.growthListeners.push(() => this.rebalance())
    world.time.after(world.random.pick([0, 0, 4000]), () => this.#startWorker())
  }

  act() {
    const { random, world } = this
    const forAWhile = (set) => [set(true), world.time.after(random.between(500, 5000), () => set(false))]
    const worker = this.#worker ?? {}
    const control = random.pick(world.broker.topics.get(world.names.control))
    random.pick([
      () => (this.#ending = { isOrderly: random.chance(0.5) }),
      () => (this.#ending = { isOrderly: random.chance(0.5), fault: random.pick(OFFSET_FAULTS) }),
      () => forAWhile((isOn) => (this.#slots = isOn ? random.pick([0, 0, 1]) : 100)),
      () => forAWhile((isOn) => (worker.isCutOffFromControl = isOn)),
      // Runs are cancelled in a backlog that the worker goes back to before it hears of that.
      () => {
        worker.isCutOffFromControl = true
        this.#slots = 0
        world.time.after(4000, () => (this.#slots = 100))
        world.time.after(5000, () => (worker.isCutOffFromControl = false))
      },
      () => (control.start = control.stableEnd),
    ])()
  }

  /** As when it notices new partitions. */
  rebalance() {
    this.#ending ??= { isOrderly: true }
  }

  /** The group has been lost with the cluster, and the worker is started again. */
  loseCluster() {
    Object.assign(this.#group, { offsets: new Map(), generation: 0 })
    this.#backups = [new Map()]
    this.#worker &&= new SimulatedWorker(this.world, this.#group, this.types)
  }

  #startWorker() {
    this.#worker = new SimulatedWorker(this.world, this.#group, this.types)
    this.#tick()
  }

  #tick() {
    if (this.#ending) return this.#endWorker(this.#ending)
    for (const execution of this.#worker.tick(this.#slots)) {
      this.handlerStarts.push({
        job_id: execution.job_id,
        scheduled_time: execution.scheduled_time,
        token: execution.token,
        at: this.world.now(),
      })
      this.work(execution)
    }
    this.world.time.after(TICK_MS, () => this.#tick())
  }

  #endWorker({ isOrderly, fault }) {
    const { random } = this
    const group = this.#group
    if (isOrderly) this.#worker.stop()
    this.#worker = this.#ending = null
    group.generation++
    const offsets = new Map(group.offsets)
    fault?.(group, random.pick(this.#backups))
    // A group that is made anew counts its generations again, so a note from before can pass for a recent one.
    this.#backups = group.generation === 0 ? [new Map()] : [...this.#backups, offsets]
    this.world.time.after(random.pick([0, 2000, 4000]), () => this.#startWorker())
  }
}
