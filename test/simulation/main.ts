import { setImmediate } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { simulate } from './simulate'
import { storyOf, withShortTimes } from './story'

const USAGE = `usage: npm run simulate -- [--from 0] [--seeds 5000] [--summary]
       npm run simulate -- --seed N [--job ID]...

--summary  prints only how many seeds broke each rule, and the first few of them
--job      prints the commands, executions, reports and events of each job whose id has this text in it`
const FINDINGS_SHOWN = 3

async function tellStory(seed, jobIds) {
  const { history, findings } = await simulate(seed)
  if (jobIds.length > 0) console.log(storyOf(history, jobIds).join('\n'))
  console.log(findings.map(withShortTimes).join('\n') || 'every promise held')
  return findings.length === 0
}

async function runSeeds(from, count, isSummary) {
  // Simulated faults throw by the million, and their stacks are most of the cost.
  Error.stackTraceLimit = 0
  const failed = new Set()
  /** For each rule, the first finding of each seed that broke it. */
  const broken = new Map()
  let executionCount = 0
  let seed = from
  const report = (findings) => {
    failed.add(seed)
    for (const finding of findings.toReversed()) {
      const [rule] = finding.split(': ')
      broken.set(rule, (broken.get(rule) ?? new Map()).set(seed, finding.slice(rule.length + 2)))
    }
    const shown = findings.slice(0, FINDINGS_SHOWN).map(withShortTimes)
    if (!isSummary) console.log(`seed ${seed} (replay it with --seed ${seed})\n  ${shown.join('\n  ')}`)
  }
  // An error must name its seed, and must not end a long run.
  const reportError = (error) => report([`nothing throws: ${error.stack}`])
  process.on('unhandledRejection', reportError)
  for (; seed < from + count; seed++) {
    await simulate(seed).then(({ findings, history }) => {
      executionCount += history.executions.length
      if (findings.length > 0) report(findings)
    }, reportError)
    // Node reports unhandled rejections only between two turns of its event loop.
    await setImmediate()
    if ((seed - from + 1) % 5000 === 0) console.error(`${seed - from + 1} of ${count} seeds`)
  }
  for (const [rule, bySeed] of [...broken].sort(([, left], [, right]) => right.size - left.size)) {
    console.log(`${bySeed.size} broke "${rule}"`)
    for (const [seed, finding] of [...bySeed].slice(0, FINDINGS_SHOWN)) {
      console.log(`  seed ${seed}: ${withShortTimes(finding)}`)
    }
  }
  console.log(`${count} seeds, ${executionCount} executions, ${failed.size} failed`)
  return failed.size === 0
}

async function main() {
  const { values } = parseArgs({
    options: {
      from: { type: 'string', default: '0' },
      seeds: { type: 'string', default: '5000' },
      summary: { type: 'boolean', default: false },
      seed: { type: 'string' },
      job: { type: 'string', multiple: true, default: [] },
    },
  })
  const [from, count] = [values.seed ?? values.from, values.seeds].map(Number)
  const isOneSeed = values.seed !== undefined
  if (!Number.isInteger(from) || !(count > 0) || (values.job.length > 0 && !isOneSeed)) throw new Error(USAGE)
  const hasHeld = await (isOneSeed ? tellStory(from, values.job) : runSeeds(from, count, values.summary))
  process.exitCode = hasHeld ? 0 : 1
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
