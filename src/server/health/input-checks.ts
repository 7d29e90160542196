import type { Finding } from '../../model/overview'
import { DAY_MS, MINUTE_MS, roughDuration, SECOND_MS } from '../../model/time/duration'
import { type Facts, shardsAre, shardsBy, vitalsOf, worstOf } from './facts'

// Commands and reports that do not reach their shards, or reach them late.

const COMMAND_LAG_WARNING_MS = MINUTE_MS
const REPORT_LAG_WARNING_MS = MINUTE_MS
const DEFAULT_COMPACTION_LAG_MS = 7 * DAY_MS
/** A healthy producer commits its transaction far sooner than this. */
const OPEN_TRANSACTION_MS = 10 * SECOND_MS

export function* openTransactions(facts: Facts): Generator<Finding> {
  const inputs = [
    {
      topic: facts.names.jobs,
      lagOf: 'commandLag',
      effect: 'Later commands are not applied, and reads of those jobs fail',
    },
    {
      topic: facts.names.status,
      lagOf: 'reportLag',
      effect: "Later results are not applied, and lost workers' jobs are not redone",
    },
  ] as const
  for (const { topic, lagOf, effect } of inputs) {
    const worst = worstOf(facts, (vitals) => vitals[lagOf].openTransactionMs, OPEN_TRANSACTION_MS)
    if (!worst) continue
    yield {
      severity: 'error',
      code: 'open_transaction',
      message: `${shardsAre(worst.shards)} held up by a transaction that has been open on ${topic} for at least ${roughDuration(worst.ms)}. ${effect}.`,
      advice: `Find its producer with "kafka-transactions.sh describe-producers --topic ${topic} --partition ${worst.shards[0]}". Kafka ends the transaction after that producer's transaction.timeout.ms.`,
    }
  }
}

export function* unreadableCommands(facts: Facts): Generator<Finding> {
  for (const [error, shards] of shardsBy(vitalsOf(facts), (vitals) => vitals?.surveyError ?? null)) {
    yield {
      severity: 'error',
      code: 'unreadable_commands',
      message: `${shardsAre(shards)} waiting, because not all of ${facts.names.jobs} can be read: ${error}.`,
      advice: 'Check the brokers of that partition. It may hold a cancel for any job, so all jobs wait. None is lost.',
    }
  }
}

export function* commandLag(facts: Facts): Generator<Finding> {
  const limitMs = (facts.topics instanceof Error ? 0 : facts.topics.compactionLagMs) || DEFAULT_COMPACTION_LAG_MS
  const worst = worstOf(facts, ({ commandLag }) => commandLag.ageMs, Math.min(COMMAND_LAG_WARNING_MS, limitMs / 2))
  if (!worst) return
  const risk = worst.ms >= limitMs / 2 ? ` Compaction may drop them once they are ${roughDuration(limitMs)} old.` : ''
  yield {
    severity: risk ? 'error' : 'warning',
    code: 'command_lag',
    message: `${shardsAre(worst.shards)} yet to apply commands that were sent up to ${roughDuration(worst.ms)} ago.${risk}`,
    advice: `Check the schema registry, the servers' load, and whether a producer has left a transaction open. To gain time, raise min.compaction.lag.ms and retention.ms of ${facts.names.jobs}.`,
  }
}

export function* reportLag(facts: Facts): Generator<Finding> {
  const worst = worstOf(
    facts,
    ({ reportLag }) => (reportLag.openTransactionMs > 0 ? 0 : reportLag.ageMs),
    REPORT_LAG_WARNING_MS,
  )
  if (!worst) return
  yield {
    severity: 'warning',
    code: 'report_lag',
    message: `${shardsAre(worst.shards)} yet to apply results that workers sent up to ${roughDuration(worst.ms)} ago.`,
    advice: "Statuses and retries are that late. Check the servers' load, and the schema registry.",
  }
}

export function* forwarding(facts: Facts): Generator<Finding> {
  const shards = vitalsOf(facts).flatMap((vitals) => vitals?.forwarding ?? [])
  const blocked = new Map(shards.flatMap(({ blocked }) => blocked.map(({ partition, error }) => [partition, error])))
  for (const [partition, error] of blocked) {
    yield {
      severity: 'error',
      code: 'forwarding_blocked',
      message: `Records that were sent to another partition cannot be forwarded to ${partition}: ${error}.`,
      advice: 'Check the brokers of that partition. The records wait, and are not lost.',
    }
  }
}
