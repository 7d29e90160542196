import type { CommandRecord } from '../client/job-input'
import { withCamelCaseMessage } from '../client/rejections'
import type { Servers } from '../client/servers'
import type { BatchResult } from '../model/batch'
import { type BulkView, readBulkRequest, readJobFilter, refuseUndoingOf, unknownPause, viewOfBulk } from '../model/bulk'
import { refuseZonelessJobs } from '../model/calendars'
import { FAILURE_FILTER_FIELDS, readFailureFilter, readRedriveRequest } from '../model/failure-filter'
import { DEFAULT_TYPE_CONFIG, viewOfTypeConfig, withPause } from '../model/live-config'
import { fitsRejectedFilter, readRejectedFilter, type Refusal, viewOfRejected } from '../model/rejected-command'
import { notFound } from '../model/rejection'
import {
  readCalendarEditRequest,
  readCalendarRequest,
  readKeyRequest,
  readTypeRequest,
} from '../model/settings-requests'
import { formatDuration } from '../model/time/duration'
import { leadMsOfType } from '../model/type-settings'
import { decodeCommand, decodeCommandDocument } from '../protocol/commands'
import { JSON_ONLY } from '../protocol/encoding/encoding'
import { type QueryValues, readQuery } from '../protocol/http-query'
import { encodeJob } from '../protocol/job-json'
import { rejectedCommandOf } from '../protocol/rejected-records'
import type { Outcome } from '../shard/core/tasks'
import { rawMembers } from '../support/raw-json'
import type { MemoryShard } from './memory-shard'

type Values = Record<string, unknown>

interface Request {
  /** The path's first parameter, and its second. */
  name: string
  key: string
  query: QueryValues
  body: string
}

/**
 * Answers the HTTP calls of `Operations` and `apply` from a shard in memory, so that a TestScheduler runs the client's
 * own code. It has no rules of its own: requests are checked in model/, as a server's are.
 */
export class MemoryServer implements Servers {
  /** Oldest first. */
  readonly refusals: Refusal[] = []
  private readonly bulks: BulkView[] = []
  /** By request, for those that had a `request_id`. */
  private readonly firstAnswers = new Map<string, object>()
  private readonly redrives: { retried: number; done: true }[] = []
  private calendarVersion = 0

  /** Each resolves to the answer: an object, or its JSON text. */
  private readonly routes: Record<string, (request: Request) => unknown> = {
    'GET /cluster': () => ({ retention: formatDuration(this.shard.retentionMs) }),
    'GET /types': () => ({ types: Array.from(this.config.types, ([type, config]) => viewOfTypeConfig(type, config)) }),
    'PATCH /types/*': ({ name, body }) => this.changeType(name, valuesOf(body)),
    'GET /types/*/key-settings': ({ name }) => ({ keys: Object.fromEntries(this.config.keys.settingsByKey(name)) }),
    'PATCH /types/*/keys/*': ({ name, key, body }) => this.changeKey(name, key, valuesOf(body)),
    'GET /calendars': () => ({
      calendars: Array.from(this.config.calendars.byName, ([name, { view }]) => ({ name, ...view })),
    }),
    'POST /calendars/*': ({ name, body }) => this.createCalendar(name, valuesOf(body)),
    'PUT /calendars/*': ({ name, body }) => this.saveCalendar(name, valuesOf(body)),
    'PATCH /calendars/*': ({ name, body }) =>
      this.saveCalendar(name, { ...readCalendarEditRequest(this.config, name, valuesOf(body), this.shard.now()).view }),
    'DELETE /calendars/*': ({ name }) => this.deleteCalendar(name),
    'GET /jobs': ({ query }) => this.listJobs(query),
    'GET /jobs/*': ({ name }) => this.showJob(name),
    'POST /batch': ({ query, body }) => this.applyBatch(body, query.dry_run === 'true'),
    'POST /bulk': ({ body }) => this.startOnce(valuesOf(body), (values) => this.runBulk(values)),
    'GET /bulk/*': ({ name }) => this.bulks[Number(name)],
    'GET /dead': ({ query }) => this.listFailedRuns(query),
    'POST /dead/retry': ({ body }) => this.startOnce(valuesOf(body), (values) => this.redrive(values)),
    'GET /dead/retry/*': ({ name }) => this.redrives[Number(name)],
    'GET /rejected': ({ query }) => this.listRejected(query),
  }

  constructor(private readonly shard: MemoryShard) {}

  async call({ method, path: url, body = '' }: Parameters<Servers['call']>[0]): Promise<string> {
    const [path, search] = url.split('?')
    const query = Object.fromEntries(new URLSearchParams(search))
    for (const [route, answer] of Object.entries(this.routes)) {
      const match = new RegExp(`^${route.replaceAll('*', '([^/]*)')}$`).exec(`${method} ${path}`)
      if (!match) continue
      const [name = '', key = ''] = match.slice(1).map(decodeURIComponent)
      try {
        const result = await answer({ name, key, query, body: String(body) })
        return typeof result === 'string' ? result : JSON.stringify(result)
      } catch (error) {
        throw withCamelCaseMessage(error)
      }
    }
    throw new Error(`a TestScheduler cannot answer ${method} ${path}`)
  }

  /** Applies commands, and resolves to the outcome of each. */
  async send(records: readonly CommandRecord[]): Promise<Outcome[]> {
    const now = this.shard.now()
    const answers = await this.shard.apply(
      records.map(({ key, value }, index) => ({
        ...decodeCommand({ key: Buffer.from(key), value: Buffer.from(value) }, JSON_ONLY),
        kind: 'command',
        sentAt: now,
        committedAt: now,
        readAt: now,
        offset: index,
        requestId: String(index),
        wantsView: records.length === 1,
        source: { value: Buffer.from(value), headers: [] },
        origin: null,
      })),
    )
    return records.map((_, index) => answers.get(String(index))!)
  }

  private get config(): MemoryShard['config'] {
    return this.shard.config
  }

  private async changeType(type: string, values: Values): Promise<object> {
    const current = this.config.types.get(type) ?? DEFAULT_TYPE_CONFIG
    const { paused = current.isPaused, ...settings } = readTypeRequest(this.config, type, values)
    const pause = paused !== current.isPaused && withPause(current, paused, this.shard.now())
    const changed = { ...current, ...settings, ...pause }
    this.config.types.set(type, { ...changed, leadMs: leadMsOfType(changed) })
    await this.shard.apply([])
    return viewOfTypeConfig(type, changed)
  }

  private async changeKey(type: string, key: string, values: Values): Promise<object> {
    this.config.keys.change(type, key, readKeyRequest(this.config, type, key, values))
    await this.shard.apply([])
    return { key, ...this.config.keys.of(type, key) }
  }

  private async createCalendar(name: string, values: Values): Promise<object> {
    this.config.calendars.refuseIfTaken(name, readCalendarRequest(this.config, name, values, this.shard.now()))
    return this.saveCalendar(name, values)
  }

  private async saveCalendar(name: string, values: Values): Promise<object> {
    const view = readCalendarRequest(this.config, name, values, this.shard.now())
    if (this.config.calendars.comesToNeedJobZone(name, view)) {
      refuseZonelessJobs(name, this.shard.jobsWithCalendar(name).zonelessJobs)
    }
    this.config.calendars.set(name, view, ++this.calendarVersion)
    await this.shard.apply([])
    return { name, ...view }
  }

  private async deleteCalendar(name: string): Promise<object> {
    await this.shard.apply([])
    this.config.calendars.refuseDeletion(name, this.shard.jobsWithCalendar(name).jobs)
    this.config.calendars.set(name, null, 0)
    return { name }
  }

  private async listJobs(query: QueryValues): Promise<string> {
    const jobs: string[] = []
    for (const jobId of await this.shard.findJobIds(readJobFilter(query))) jobs.push(await this.showJob(jobId))
    return `{"jobs":[${jobs.join()}],"cursor":null}`
  }

  private async showJob(jobId: string): Promise<string> {
    const job = await this.shard.read(jobId)
    if (!job) throw notFound(jobId)
    return encodeJob(job)
  }

  /** Only `apply` sends batches. A dry run checks for topics that may not be written, and there are none here. */
  private async applyBatch(body: string, isDryRun: boolean): Promise<{ results: BatchResult[] }> {
    const records = rawMembers(body).map(({ text }) => ({ key: valuesOf(text).job_id as string, value: text }))
    if (isDryRun) return { results: records.map(({ key }) => ({ job_id: key, outcome: 'valid' })) }
    const results = (await this.send(records)).map((outcome, index): BatchResult => {
      const job_id = records[index]!.key
      if (outcome.kind !== 'rejected') return { job_id, outcome: outcome.kind }
      const { code, message, field } = outcome.rejection
      return { job_id, outcome: 'rejected', code, detail: message, field }
    })
    return { results }
  }

  private async startOnce(values: Values, start: (values: Values) => Promise<object>): Promise<object> {
    const request = JSON.stringify(values)
    const answer = this.firstAnswers.get(request) ?? (await start(values))
    if (values.request_id != null && !values.dry_run) this.firstAnswers.set(request, answer)
    return answer
  }

  private async runBulk(values: Values): Promise<object> {
    const { op, filter, undoes, toType, isDryRun } = readBulkRequest(values)
    const undone = this.bulks.find(({ id }) => id === undoes)
    if (undone) refuseUndoingOf(undone)
    else if (undoes !== null) throw unknownPause(undoes)
    const createdAt = this.shard.now()
    const matched = (await this.shard.findJobIds({ ...filter, bulk: { op, undoes, createdAt } })).length
    if (isDryRun) return { matched, exact: true }
    const changed = await this.shard.runBulk({ op, filter, undoes, toType })
    const id = String(this.bulks.length)
    this.bulks.push(viewOfBulk({ id, op, filter, undoes, toType, matched, createdAt, isStopped: false }, changed, true))
    return { id, matched, exact: true }
  }

  private async listFailedRuns(query: QueryValues): Promise<object> {
    const filter = readFailureFilter(readQuery(query, [...FAILURE_FILTER_FIELDS, 'limit', 'cursor'], false))
    return { runs: await this.shard.failedRuns(filter), cursor: null }
  }

  private async redrive(values: Values): Promise<object> {
    const { filter, spreadMs, isDryRun } = readRedriveRequest(values)
    const matched = (await this.shard.failedRuns(filter)).length
    if (isDryRun) return { matched }
    const retried = await this.shard.redrive(filter, spreadMs)
    return { id: String(this.redrives.push({ retried, done: true }) - 1), matched }
  }

  private async listRejected(query: QueryValues): Promise<object> {
    const { job_id, code, from } = readQuery(query, ['job_id', 'code', 'from', 'limit', 'cursor'], false)
    const filter = readRejectedFilter({ job_id, code, from })
    await this.shard.apply([])
    const all = this.refusals.toReversed().map((refusal) => rejectedCommandOf(refusal, JSON_ONLY))
    const rejected = all.filter((one) => fitsRejectedFilter(filter, one)).map((one) => viewOfRejected(one, null))
    return { rejected, cursor: null }
  }
}

function valuesOf(body: string): Values {
  return body === '' ? {} : decodeCommandDocument(Buffer.from(body)).values
}
