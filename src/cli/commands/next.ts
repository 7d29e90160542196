import { Command } from 'commander'
import { Cron } from '../../model/time/cron'
import { cronInWords } from '../../model/time/cron-words'
import { parseTime } from '../../model/time/time'
import { refuseMisreadZone } from '../../model/time/zone-abbreviations'
import { InvalidValue, quote } from '../../support/invalid-value'
import { examples, option, wholeNumber } from '../options'
import { printToStderr } from '../output'

interface Flags {
  timezone?: string
  jobId?: string
  after?: string
  count: number
  json?: boolean
}

export function nextCommand(): Command {
  return new Command('next')
    .description('explain a cron expression, and print when it fires; needs no broker')
    .argument('<expression>', 'five fields, six with seconds first, or seven with a year; put it in quotes')
    .addOption(option('--timezone <zone>', 'IANA name (default: UTC)'))
    .addOption(option('--job-id <id>', 'the job whose times an H stands for'))
    .addOption(option('--after <time>', 'ISO 8601 or epoch milliseconds (default: now)'))
    .addOption(option('--count <n>', 'how many times', wholeNumber(1, 10_000)).default(5))
    .addOption(option('--json', 'print an array of ISO times'))
    .addHelpText('after', examples('next "30 9 * * MON-FRI" --timezone Europe/Paris'))
    .showHelpAfterError('(put the expression in quotes)')
    .action(printNext)
}

function printNext(expression: string, { timezone: given, jobId, after, count, json }: Flags): void {
  const cron = Cron.parse(expression, given ?? null, null, jobId)
  refuseMisreadZone(cron.timezone)
  const { timezone } = cron
  const times: Date[] = []
  for (
    let time = cron.next(after === undefined ? Date.now() : parseTime(after, timezone));
    time !== null && times.length < count;
    time = cron.next(time)
  ) {
    times.push(new Date(time))
  }
  if (times.length === 0) throw new InvalidValue(`${quote(expression)} never fires after that time`)
  const local = new Intl.DateTimeFormat('en-GB', { timeZone: timezone, dateStyle: 'full', timeStyle: 'long' })
  if (!json) printToStderr(`${cronInWords(cron)}\n`)
  console.log(
    json ? JSON.stringify(times) : times.map((time) => `${time.toISOString()}  ${local.format(time)}`).join('\n'),
  )
}
