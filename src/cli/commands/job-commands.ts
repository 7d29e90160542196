// The commands that create and change jobs.
import type { Command, Option } from 'commander'
import { v7 as uuidv7 } from 'uuid'
import type { BulkOp } from '../../model/bulk'
import { type CommandDocument, type Op, takesField } from '../../model/command'
import { readRawPayload } from '../../model/command-document'
import { recurs } from '../../model/definition'
import { LINK_FIELDS } from '../../model/dependencies'
import { readJobId, readTime } from '../../model/field-readers'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import { newJobId } from '../../model/job-id'
import type { JobView } from '../../model/job-view'
import { scheduleWarnings, timedJobOf } from '../../model/schedule-preview'
import { encodeCommand, routeOf } from '../../protocol/commands'
import { jobPath } from '../../support/http-call'
import { InvalidValue, quote } from '../../support/invalid-value'
import { FieldFlags } from '../field-flags'
import { parseFile } from '../import/open-file'
import { encodingOption, refuseUndecoded } from '../import/text'
import { jobLine } from '../job-text'
import { withoutEnvironment } from '../operations-api'
import { apiCommand, option, type ServerFlags, wholeNumber } from '../options'
import { print, printToStderr } from '../output'
import { UsageError } from '../process'
import { ServerApi } from '../server-api'
import { type BulkFlags, bulkOptions, hasFilter, runBulk } from './bulk'
import { waitForRun } from './wait'

interface Flags extends ServerFlags {
  json?: boolean
  ifVersion?: number
  encoding?: string
}

interface ScheduleFlags extends Flags {
  id?: string
  header?: Record<string, string>
  wait?: boolean
}

/** Far over the limit for a payload, whose own check gives the better message. */
const STDIN_BYTES_MAX = 16 * 1024 * 1024

const versionOption = (): Option =>
  option('--if-version <n>', 'only if the job has this version', wholeNumber(0, Number.MAX_SAFE_INTEGER))

const runOption = (): Option => option('--scheduled-time <time>', 'which run (default: the latest)')

function headerOption(): Option {
  return option('--header <name=value>', 'given to the handler; can be repeated', (header, previous = {}) => {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(header) ?? []
    if (name === undefined) throw new InvalidValue('It must look like tenant=acme.')
    const headers = previous as Record<string, string>
    if (Object.hasOwn(headers, name) && headers[name] !== value) {
      throw new InvalidValue(`The header ${quote(name)} has been given another value.`)
    }
    return { ...headers, [name]: value }
  })
}

/** The type is an argument, and not a flag. */
function fieldFlagsOf(op: Op): FieldFlags {
  const names = ['key', ...JOB_FIELD_LIST.map(({ name }) => name), 'max_wait']
  return new FieldFlags(names.filter((name) => name !== 'type' && takesField(op, name)))
}

export function scheduleCommand(): Command {
  const fieldFlags = fieldFlagsOf('upsert')
  const options = [
    option('--id <job-id>', 'the same id again replaces the job (default: a new one)'),
    ...fieldFlags.options,
    headerOption(),
    versionOption(),
    option('--wait', 'wait for the run to end, print its result, and exit with 1 if it fails'),
  ]
  const command = apiCommand(
    'schedule',
    'schedule a job; with no time given, it runs now',
    options,
    `schedule email '{"to":"a@example.com"}' --delay 10m`,
    'schedule report --id nightly --cron "0 2 * * *" --timezone Europe/Paris',
    'schedule resize - --wait < payload.json',
  )
  return withJobArguments(command, 'upsert', fieldFlags)
}

export function debounceCommand(): Command {
  const fieldFlags = fieldFlagsOf('debounce')
  const options = [
    option('--id <job-id>', 'commands with the same id become one run').makeOptionMandatory(),
    ...fieldFlags.options,
    headerOption(),
  ]
  const command = apiCommand(
    'debounce',
    'run a job once, with the latest payload, when such commands have stopped coming',
    options,
    `debounce reindex '{"page":42}' --id reindex-42 --delay 10s --max-wait 1m`,
  )
  return withJobArguments(command, 'debounce', fieldFlags)
}

function withJobArguments(command: Command, op: Op, fieldFlags: FieldFlags): Command {
  return command
    .addOption(encodingOption())
    .argument('<type>', 'which workers run it')
    .argument('[payload]', 'JSON, or - to read it from stdin')
    .action((type: string, payload: string | undefined, flags: ScheduleFlags) =>
      schedule(op, { type, ...fieldFlags.valuesOf(flags), headers: flags.header }, payload, flags),
    )
}

async function schedule(
  op: Op,
  values: CommandDocument['values'],
  payloadText: string | undefined,
  flags: ScheduleFlags,
): Promise<void> {
  const { id = newJobId(values.key, uuidv7()) } = flags
  const document = { values, payload: await readPayloadArgument(payloadText, flags) }
  const { status, body } = await sendCommand(op, id, document, flags)
  const verb = status === 200 ? 'Saved' : 'Scheduled'
  if (!flags.wait) return printOutcome(verb, id, status, body, flags)
  if (status !== 202 && !flags.json) printToStderr(jobLine(verb, body))
  await waitForRun(new ServerApi(flags), id, flags.json ?? false)
}

async function readPayloadArgument(argument: string | undefined, { encoding }: Flags): Promise<string | undefined> {
  if (argument === undefined) return undefined
  if (argument !== '-') return readRawPayload(argument)
  return parseFile('-', { encoding, bytesMax: STDIN_BYTES_MAX }, (text) => {
    refuseUndecoded(text)
    return readRawPayload(text)
  })
}

export function rescheduleCommand(): Command {
  const schedules = JOB_FIELD_LIST.filter(({ isSchedule }) => isSchedule).map(({ name }) => name)
  const fieldFlags = new FieldFlags([...schedules, 'timezone', 'type'])
  withoutEnvironment(fieldFlags.options.filter(({ long }) => long === '--type'))
  return apiCommand(
    'reschedule',
    'give a job a new schedule or type, and change nothing else',
    [
      ...fieldFlags.options,
      option('--once', 'turn a recurring job into a one-off job'),
      option('--unlink', "drop the job's after, children and parent, which a recurring job cannot have"),
      versionOption(),
    ],
    'reschedule invoice-42 --run-at "2027-01-01 09:00" --timezone Europe/Paris',
    'reschedule invoice-42 --delay 0s',
  )
    .argument('<job-id>')
    .action(async (jobId: string, flags: Flags & { once?: true; unlink?: true }) => {
      const values = fieldFlags.valuesOf(flags)
      if (Object.keys(values).length === 0) {
        throw new UsageError('give the new time with --run-at, --delay, --cron, --every or --rrule')
      }
      if ((values.run_at ?? values.delay) !== undefined && !flags.once) await refuseIfRecurring(jobId, flags)
      if (flags.unlink) for (const name of LINK_FIELDS) values[name] = null
      else if (recurs(values)) await refuseIfLinked(jobId, flags)
      const { status, body } = await sendCommand('update', jobId, { values, payload: undefined }, flags)
      await printOutcome('Rescheduled', jobId, status, body, flags)
    })
}

async function storedJob(jobId: string, flags: Flags): Promise<JobView> {
  return JSON.parse((await new ServerApi(flags).call('GET', jobPath(readJobId(jobId)))).body) as JobView
}

async function refuseIfLinked(jobId: string, flags: Flags): Promise<void> {
  const job = await storedJob(jobId, flags)
  const link = LINK_FIELDS.find((name) => job[name] !== null)
  if (link) throw new UsageError(`${jobId} has "${link}", which a recurring job cannot have: add --unlink to drop it`)
}

async function refuseIfRecurring(jobId: string, flags: Flags): Promise<void> {
  if (!recurs(await storedJob(jobId, flags))) return
  throw new UsageError(
    `${jobId} recurs, and would stop doing so: add --once if you mean that, or use trigger for one more run`,
  )
}

type ActionFlags = Flags &
  BulkFlags &
  Partial<Record<'scheduledTime' | 'commandId' | 'from' | 'to' | 'timezone', string>>

async function act(op: Op, verb: string, jobId: string, flags: ActionFlags, payload?: string): Promise<void> {
  const [from, to] = (['from', 'to'] as const).map((name) => flags[name] && readTime(name, flags[name], flags.timezone))
  const values = { scheduled_time: flags.scheduledTime, command_id: flags.commandId, from, to }
  const { status, body } = await sendCommand(op, jobId, { values, payload }, flags)
  await printOutcome(verb, jobId, status, body, flags)
}

/** An action that takes either one job's id, or filters. */
function bulkAction(op: Exclude<BulkOp, 'move'>, verb: string, description: string): Command {
  return apiCommand(op, description, [versionOption(), ...bulkOptions(op)], `${op} nightly`, `${op} --prefix "{acme}"`)
    .argument('[job-id]', 'or give filters, for all the jobs that fit')
    .action((jobId: string | undefined, flags: ActionFlags) => {
      if ((jobId !== undefined) === hasFilter(flags)) {
        throw new UsageError("give either a job's id, or at least one of --prefix, --type and --status")
      }
      if (jobId === undefined ? flags.ifVersion !== undefined : flags.dryRun) {
        throw new UsageError(
          jobId === undefined
            ? "--if-version goes with a job's id"
            : "--dry-run goes with filters, and not with a job's id",
        )
      }
      if (jobId !== undefined && flags.requestId !== undefined) {
        throw new UsageError("--request-id goes with filters, and not with a job's id")
      }
      return jobId === undefined ? runBulk(op, flags) : act(op, verb, jobId, flags)
    })
}

function retryCommand(): Command {
  return apiCommand(
    'retry',
    "give a failed or cancelled run fresh attempts, or start a waiting run's next attempt now",
    [runOption(), versionOption(), encodingOption()],
    'retry nightly',
    `retry charge-42 '{"card":"new"}'`,
  )
    .argument('<job-id>')
    .argument('[payload]', 'a new payload for the run: JSON, or - to read it from stdin')
    .action(async (jobId: string, payload: string | undefined, flags: ActionFlags) =>
      act('retry', 'Retrying', jobId, flags, await readPayloadArgument(payload, flags)),
    )
}

function callbackCommand(): Command {
  return apiCommand(
    'callback',
    'give a value to a run that waits for a callback, or will',
    [
      option('--scheduled-time <time>', "which of a recurring job's runs"),
      option('--command-id <id>', 'makes a repeat harmless'),
      encodingOption(),
    ],
    `callback charge-42 '{"paid":true}'`,
  )
    .argument('<job-id>')
    .argument('[value]', 'JSON, or - to read it from stdin')
    .action(async (jobId: string, value: string | undefined, flags: ActionFlags) =>
      act('callback', 'Called back', jobId, flags, await readPayloadArgument(value, flags)),
    )
}

/** The subcommands that send the op of the same name, such as `cancel` and `pause`. */
export function actionCommands(): Command[] {
  const action = (op: Op, verb: string, description: string, example = '', ...options: Option[]): Command =>
    apiCommand(op, description, [...options, versionOption()], `${op} nightly${example}`)
      .argument('<job-id>')
      .action((jobId: string, flags: ActionFlags) => act(op, verb, jobId, flags))
  return [
    bulkAction('cancel', 'Cancelled', 'cancel a job, and abort it if it is running'),
    bulkAction('pause', 'Paused', "hold a job's coming runs and retries"),
    bulkAction('resume', 'Resumed', 'release a paused job'),
    bulkAction('delete', 'Deleted', 'cancel a job and forget it, with its history and failed runs'),
    action('trigger', 'Triggered', 'run a job now'),
    retryCommand(),
    callbackCommand(),
    action(
      'dismiss',
      'Dismissed a failed run of',
      'drop a failed run, so that it no longer holds its key or counts as dead',
      '',
      runOption(),
    ),
    action(
      'backfill',
      'Backfilling',
      "run a recurring job's past occurrences, in order",
      ' --from 2026-12-01T00:00Z --to 2026-12-08T00:00Z',
      option('--from <time>', 'the first time to backfill').makeOptionMandatory(),
      option('--to <time>', 'the last time to backfill').makeOptionMandatory(),
      option('--timezone <zone>', 'IANA name, for times with no offset'),
    ),
  ]
}

async function sendCommand(
  op: Op,
  jobId: string,
  { values, payload }: CommandDocument,
  { ifVersion, ...flags }: Flags,
): ReturnType<ServerApi['call']> {
  const body = encodeCommand(jobId, { values: { ...values, op, if_version: ifVersion }, payload }, Date.now())
  const { method, suffix } = routeOf(op)
  const answer = await new ServerApi(flags).call(method, jobPath(jobId) + suffix, body)
  if ((values.cron ?? values.rrule) === undefined || answer.status === 202) return answer
  for (const warning of scheduleWarnings(timedJobOf(JSON.parse(answer.body) as JobView))) {
    printToStderr(`Warning: ${warning}`)
  }
  return answer
}

function printOutcome(verb: string, jobId: string, status: number, body: string, { json }: Flags): Promise<void> {
  if (json) return print(body)
  return print(
    status === 202 ? `Kafka has the command for ${jobId}, but no server has applied it yet` : jobLine(verb, body),
  )
}
