import { Command, Option } from 'commander'
import { parseDuration } from '../../model/time/duration'
import { counted } from '../../support/plural'
import { duration, examples, joinRepeats, list, option } from '../options'
import { print, printable, styled } from '../output'
import { stopRequested } from '../process'

interface Flags {
  brokers?: string
  case?: string[]
  patience: string
}

export function conformanceCommand(): Command {
  return (
    new Command('conformance')
      .description('check that a worker in any language keeps the protocol')
      .argument('<command...>', 'what starts the worker, after --')
      // Not from the environment, which may well name a cluster that is in use.
      .addOption(
        new Option(
          '--brokers <host:port,...>',
          'a Kafka to make a temporary namespace on, in place of a local one',
        ).argParser(joinRepeats),
      )
      .addOption(option('--case <name,...>', 'run only these cases', list))
      .addOption(option('--patience <duration>', 'how long to wait for each step of a case', duration).default('60s'))
      .addHelpText('after', examples('conformance -- python3 worker.py', 'conformance --case drain,kill -- ./worker'))
      .action(check)
  )
}

async function check(command: string[], { brokers, case: cases, patience }: Flags): Promise<void> {
  const { checkConformance } = await import('../../conformance/run.js')
  const stop = new AbortController()
  void stopRequested().then(() => stop.abort(new Error('the check was stopped')))
  const options = { command, brokers, cases, patienceMs: parseDuration(patience), signal: stop.signal }
  let failedCount = 0
  for await (const { name, fault, stderr } of checkConformance(options)) {
    await print(
      fault === null ? `${styled('green', 'pass')}  ${name}` : `${styled('red', 'FAIL')}  ${name}: ${printable(fault)}`,
    )
    if (fault === null) continue
    failedCount++
    for (const line of stderr.split('\n').filter(Boolean)) await print(styled('dim', `      ${printable(line)}`))
  }
  if (failedCount > 0) throw new Error(`the worker has failed ${counted(failedCount, 'case')}`)
}
