import { Command } from 'commander'
import { Cron } from '../schedule/cron'
import { parseTime } from '../schedule/time'
import { cronInWords } from './cron-words'
import { examples, option, wholeNumber } from './options'
import { say } from './output'

interface Flags {
  timezone: string
  after?: string
  count: number
  json?: boolean
}

export function nextCommand(): Command {
  return new Command('next')
    .description('explain a cron expression, and print when it fires; needs no broker')
    .argument('<expression>', 'five fields, or six with seconds first; put it in quotes')
    .addOption(option('--timezone <zone>', 'IANA name').default('UTC'))
    .addOption(option('--after <time>', 'ISO 8601 or epoch milliseconds (default: now)'))
    .addOption(option('--count <n>', 'how many times', wholeNumber(1, 10_000)).default(5))
    .addOption(option('--json', 'print an array of ISO times'))
    .addHelpText('after', examples('next "30 9 * * MON-FRI" --timezone Europe/Paris'))
    .showHelpAfterError('(put the expression in quotes)')
    .action(printNext)
}

function printNext(expression: string, { timezone, after, count, json }: Flags): void {
  const cron = Cron.parse(expression, timezone)
  const times: Date[] = []
  for (
    let time = cron.next(after === undefined ? Date.now() : parseTime(after, timezone));
    time !== null && times.length < count;
    time = cron.next(time)
  ) {
    times.push(new Date(time))
  }
  const local = new Intl.DateTimeFormat('en-GB', { timeZone: timezone, dateStyle: 'full', timeStyle: 'long' })
  if (!json) say(`${cronInWords(expression, timezone)}\n`)
  console.log(
    json ? JSON.stringify(times) : times.map((time) => `${time.toISOString()}  ${local.format(time)}`).join('\n'),
  )
}
