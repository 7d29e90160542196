// What one seed tries. Every feature and every action can meet every other, but each seed leaves some out and overdoes
// others: a fault that needs three things at once is rare if all things are always equally likely.
import { Random } from '../../support/random'

export const TYPES = ['email', 'report', 'webhook']
export const KEYS = ['acme', 'globex', 'initech', 'umbrella']
export const TARGET = 'out'
export const LEAD_MS = 1500

/** The odds that a job has each feature, of which a seed takes one. */
const FEATURE_ODDS = {
  key: [0, 0.5, 0.9, 1],
  priority: [0, 0, 0.3],
  time: [0.1, 0.5, 0.9],
  recurrence: [0, 0.1, 0.3],
  spread: [0, 0.1, 0.4],
  calendar: [0, 0.15, 0.5],
  expiry: [0, 0.15, 0.5],
  alert: [0, 0.2, 0.6],
  after: [0, 0.15, 0.4],
  parent: [0, 0.2, 0.7],
  target: [0, 0.05, 0.2],
  followUps: [0, 0.15, 0.5],
  /** Its producer's clock is wrong. */
  wrongClock: [0, 0, 0.3],
  /** An attempt goes wrong. */
  mishap: [0.1, 0.4, 0.7],
}
const WEIGHT_FACTORS = [0, 1, 1, 4]

/** In these seeds the product's own worker code reads the executions. The others have workers of any quality. */
export const hasRealWorker = (seed) => seed % 3 === 0

export class Mix {
  constructor(seed) {
    const dice = (this.dice = new Random(-seed - 1))
    this.odds = Object.fromEntries(Object.entries(FEATURE_ODDS).map(([name, odds]) => [name, dice.pick(odds)]))
    /** Finished jobs are forgotten within seconds. */
    this.forgets = dice.chance(0.25)
    this.runsAgeOut = dice.chance(0.3)
    this.leadMs = dice.pick([0, 0, LEAD_MS])
    /** How many ids, and how many keys, users race each other over. */
    this.idCount = dice.pick([3, 6, 10])
    this.keyCount = dice.pick([1, 2, 4])
    /** One tenant sends many jobs at once. */
    this.hasFlood = seed % 4 === 3
    if (this.hasFlood) this.odds.key = 0.9
    /** Most commands come over HTTP, from senders with roles, some of which lack types. */
    this.hasRoles = seed % 7 < 2
    this.hasBackup = seed % 5 === 2
    this.losesCluster = this.hasBackup && dice.chance(0.7)
    this.hasReshards = seed % 5 === 4 || (this.hasBackup && dice.chance(0.5))
  }

  /** Takes `{ name: [usual weight, action] }`, and returns a function that does one of the actions. */
  weigh(random, actions) {
    const pool = Object.values(actions).flatMap(([weight, action], index) =>
      // The first is never left out, so that there is something to pick.
      Array(weight * (this.dice.pick(WEIGHT_FACTORS) || Number(index === 0))).fill(action),
    )
    return (...args) => random.pick(pool)(...args)
  }
}
