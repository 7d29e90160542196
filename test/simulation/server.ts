import { capacityOf } from '../../src/model/reshard'
import { ReshardLog } from '../../src/namespace/reshard-log'
import { encodeJson, JSON_ONLY } from '../../src/protocol/encoding/encoding'
import { ServerWindows } from '../../src/shard/core/queue/keyed/server-windows'
import { CommitRounds } from '../../src/shard/driver/commit-rounds'
import { layoutsFor } from '../../src/shard/driver/misplaced/layouts'
import { Shard } from '../../src/shard/shard'
import { ByteBudget } from '../../src/support/byte-budget'
import { Semaphore } from '../../src/support/semaphore'
import { Disk } from './disk'
import { SimulatedLog } from './log'

const RETRY_WHILE_AWAY_MS = 500

/** A machine that runs the real shards. It can be crashed, frozen, and given a wrong clock. */
export class SimulatedServer {
  clockSkewMs = 0
  frozenUntilMs = 0
  latestNow = 0

  /** Null while it is down. */
  shards = null

  constructor(world) {
    this.world = world
    this.disks = Array.from({ length: world.shardCount }, () => new Disk())
  }

  start() {
    const { world } = this
    if (this.shards || world.isLost) return
    const shards = (this.shards = [])
    // Everything that happens to a process comes through here, so a dead one stops and a frozen one waits.
    const after = (delayMs, callback) => {
      const fire = () => {
        if (this.shards !== shards) return
        if (this.isFrozen) {
          cancel = world.time.after(this.frozenUntilMs - world.time.elapsedMs, fire)
        } else callback()
      }
      let cancel = world.time.after(delayMs, fire)
      return () => cancel()
    }
    const clock = { now: () => this.#readClock(), uptimeMs: () => world.time.read(), after }
    const poll = (callback) =>
      after(world.latencyMs(), () =>
        world.broker.isAway ? after(RETRY_WHILE_AWAY_MS, () => poll(callback)) : callback(),
      )
    // A clock can go back between a step's decision and its commit, so records get the latest time that it has shown.
    const link = {
      now: () => this.latestNow,
      poll,
      later: (callback) => after(RETRY_WHILE_AWAY_MS, callback),
      request: (action) => this.#request(shards, after, action),
    }
    const access = (action) =>
      new Promise((resolve, reject) => after(1, () => this.#mayCrash(shards) || attempt(action, resolve, reject)))

    const { names, retentionMs, tombstoneRetentionMs, logger } = world
    // Of all the settings, only reshards reach each server at a time of its own.
    const reshards = new ReshardLog()
    const readReshards = () => {
      if (this.shards !== shards) return
      for (const { key, value } of world.reshardRecords) reshards.apply(key, value)
      addShards()
      if (reshards.latest) for (const shard of shards) shard.wake()
    }
    const config = (this.config = {
      ...world.config,
      get pause() {
        return world.config.pause
      },
      get shardCount() {
        return reshards.shardCount || world.firstShardCount
      },
      get reshard() {
        return reshards.latest
      },
      catchUp: () => link.request(() => {}).then(readReshards),
      recordUsage: (usages) => link.request(() => usages.forEach((usage, type) => world.setType(type, usage))),
    })
    // Each server has the whole limit to itself. How servers share one is the permit allocator's business.
    const granting = new Set()
    const grantSoon = (type) => {
      if (granting.has(type)) return
      granting.add(type)
      after(world.latencyMs(), () => {
        granting.delete(type)
        const [{ windows }, uptimeMs] = [this, clock.uptimeMs()]
        const free = (world.config.types.get(type).concurrency ?? 0) - windows.permitsOf(type).heldCount(uptimeMs)
        const count = Math.min(windows.wantedPermits(type, uptimeMs), free)
        if (count > 0) windows.grantPermits(type, count, uptimeMs)
      })
    }
    const environment = {
      names,
      namespaceId: world.namespaceId,
      retentionMs: () => retentionMs,
      tombstoneRetentionMs,
      logger,
      clock,
      config,
      workersHold: () => world.workersHold,
      workersKeepLimits: (type) => {
        if (world.workersHold) return true
        this.windows.permitsOf(type).onChange = () => grantSoon(type)
        grantSoon(type)
        return false
      },
      commitRounds: new CommitRounds(),
      windows: (this.windows = new ServerWindows()),
      allowsFollowUps: (type) => type !== 'untrusted',
      allowsTarget: (topic) => topic.startsWith('out'),
      avro: JSON_ONLY,
      encoders: { status: encodeJson, dead: encodeJson, rejected: encodeJson, control: encodeJson },
      backlogSemaphore: (this.backlogSemaphore = new Semaphore(1, 100, clock)),
      budgets: { headReads: new ByteBudget(Infinity), inflatedBatches: new ByteBudget(Infinity) },
      ownedShardCount: () => world.owners.filter((owner) => owner === this).length || 1,
      yieldIfBusy: async () => {},
      forwardingProgress: () =>
        link
          .request(() => world.owners.map((owner, shard) => owner.shards?.[shard]?.forwardingProgress() ?? null))
          .catch(() => []),
      log: new SimulatedLog(world.broker, link, world),
    }
    const others = () => world.servers.filter((server) => server !== this && server.shards && !server.isFrozen)
    environment.layout = this.layout = layoutsFor(environment, config, {
      cleanSpans: () =>
        new Promise((resolve) =>
          after(world.latencyMs(), () => resolve(others().map(({ layout }) => layout().misplaced.cleanSpans()))),
        ),
      requestSurveys: () =>
        after(world.latencyMs(), () => others().forEach(({ layout }) => layout().misplaced.requestSurvey())),
    })
    const addShards = () => {
      for (let shard = shards.length; shard < capacityOf(config); shard++) {
        const confirmOwnership = () => link.request(() => world.owners[shard] === this).catch(() => false)
        const storeLocation = (this.disks[shard] ??= new Disk()).home(access)
        const hooks = { onWarm() {}, onFatal: (error) => logger.error({}, error.message) }
        shards.push(new Shard({ ...environment, shard, storeLocation, confirmOwnership }, hooks))
      }
    }
    const roleOf = (shard) =>
      shard >= capacityOf(config) ? 'none' : world.owners[shard] === this ? 'owner' : 'standby'
    const playRoles = () => shards.forEach((shard, index) => shard.setRole(roleOf(index)))
    this.hearOfRoles = () => after(world.latencyMs() * 20, playRoles)
    this.hearOfReshard = (delayMs) => after(delayMs, () => [readReshards(), this.hearOfRoles()])
    readReshards()
    this.hearOfRoles()
  }

  get isFrozen() {
    return this.world.time.elapsedMs < this.frozenUntilMs
  }

  #readClock() {
    const now = this.world.now() + this.clockSkewMs
    this.latestNow = Math.max(this.latestNow, now)
    return now
  }

  crash() {
    this.shards = null
    this.frozenUntilMs = 0
  }

  #mayCrash(shards) {
    if (this.shards === shards && this.world.random.chance(this.world.odds.crash)) this.world.crashAndRestart(this)
    return this.shards !== shards
  }

  /** A request that is on its way arrives even if its sender has died or given up on it. */
  #request(shards, after, action) {
    const { world } = this
    const { random, odds, time, broker } = world
    return new Promise((resolve, reject) => {
      if (this.#mayCrash(shards)) return
      const timeOut = () => after(random.between(50, 3000), () => reject(new Error('REQUEST_TIMED_OUT')))
      const answer = (settle) => (value) => after(world.latencyMs(), () => this.#mayCrash(shards) || settle(value))
      if (broker.isAway) return void timeOut()
      if (!random.chance(odds.timeout)) {
        return void time.after(world.latencyMs(), () => attempt(action, answer(resolve), answer(reject)))
      }
      timeOut()
      if (random.chance(0.7)) {
        time.after(random.pick([1, 1, 1000, 5000]), () =>
          attempt(
            action,
            () => {},
            () => {},
          ),
        )
      }
    })
  }
}

function attempt(action, resolve, reject) {
  let value
  try {
    value = action()
  } catch (error) {
    return reject(error)
  }
  resolve(value)
}
