import { setImmediate } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { simulate } from './simulate'

async function main() {
  const { values } = parseArgs({
    options: { from: { type: 'string', default: '0' }, seeds: { type: 'string', default: '5000' } },
  })
  const [from, seeds] = [values.from, values.seeds].map(Number)
  if (!Number.isInteger(from) || !(seeds > 0)) throw new Error('usage: npm run simulate -- [--from 0] [--seeds 5000]')
  // Simulated faults throw by the million, and their stacks are most of the cost.
  if (seeds > 1) Error.stackTraceLimit = 0

  const totals = { failed: new Set(), executions: 0 }
  let seed = from
  const report = (findings) => {
    totals.failed.add(seed)
    console.log(`seed ${seed} (replay it with --from ${seed} --seeds 1)\n  ${findings.slice(0, 3).join('\n  ')}`)
  }
  // An error must name its seed, and must not end a long run.
  const reportError = (error) => report([error.stack])
  process.on('unhandledRejection', reportError)
  for (; seed < from + seeds; seed++) {
    await simulate(seed).then(({ findings, history }) => {
      totals.executions += history.executions.length
      if (findings.length > 0) report(findings)
    }, reportError)
    // Node reports unhandled rejections only between two turns of its event loop.
    await setImmediate()
    if ((seed - from + 1) % 5000 === 0) console.error(`${seed - from + 1} of ${seeds} seeds`)
  }
  console.log(`${seeds} seeds, ${totals.executions} executions, ${totals.failed.size} failed`)
  process.exitCode = totals.failed.size === 0 ? 0 : 1
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
