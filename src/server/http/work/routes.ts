import { readType } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { decodeRemoteReports, REMOTE_REPORT_NAMES } from '../../../protocol/work'
import {
  count,
  described,
  flag,
  type JsonSchema,
  listOf,
  number,
  objectOf,
  oneOf,
  text,
} from '../../../support/json-schema'
import { readPackageJson } from '../../../support/package-files'
import type { AttemptNews } from '../../work/remote-workers'
import type { ClaimRequest } from '../../work/waiting-claims'
import { ok } from '../answers'
import { internalRoute, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { answerClaim, readClaim } from './claims'
import { takeReports } from './reports'

const CLAIM_BYTES_MAX = 4096

function executionSchema(): JsonSchema {
  const { required, properties } = readPackageJson('schemas/execution.schema.json') as JsonSchema
  return {
    type: 'object',
    required: [...(required as string[]), 'headers', 'lease_ms'],
    properties: {
      ...(properties as object),
      results: described('What each job in `after` returned, by id.', { type: 'object' }),
      checkpoint: described('What an earlier attempt of the run has last saved.'),
      callback: described("What has ended the run's last wait for a callback."),
      headers: { type: 'object', additionalProperties: text },
      lease_ms: described('The attempt is given up on after this long with no heartbeat.', count),
    },
  }
}

export const WORK: Resource = {
  routes: [
    {
      method: 'POST',
      path: '/work/{type}/claim',
      role: 'work',
      takesSomeTypes: true,
      isLongLived: true,
      bodyBytesMax: CLAIM_BYTES_MAX,
      operation: {
        ...reading(
          'claimWork',
          'Start attempts, as soon as any are due',
          objectOf({
            executions: listOf(ref('Execution')),
            waited_ms: described(
              'How long the server has held the claim. The rest of its time went on the way.',
              count,
            ),
          }),
          [400, 413, 503],
        ),
        body: { content: { 'application/json': ref('Claim') } },
      },
      answer: withBackend((backend, request) => {
        const claim = readClaim(valuesOf(request), request.host)
        return answerClaim(backend, readType(request.name), claim, request)
      }),
    },
    {
      method: 'POST',
      path: '/work/{type}/reports',
      role: 'work',
      takesSomeTypes: true,
      bodyBytesMax: LIMITS.reportsBytes,
      operation: {
        ...reading(
          'reportWork',
          'Send heartbeats and outcomes, and hear which attempts to abort',
          objectOf({ abort: listOf(text) }),
          [400, 413, 503],
        ),
        body: { content: { 'application/json': objectOf({ reports: listOf(ref('Report')) }) } },
      },
      answer: withBackend(async (backend, { name, body, host, allowedTypes }) =>
        ok({ abort: await takeReports(backend, readType(name), decodeRemoteReports(body, allowedTypes), host) }),
      ),
    },
    {
      method: 'POST',
      path: '/internal/work/{type}/claim',
      role: 'server',
      bodyBytesMax: CLAIM_BYTES_MAX,
      answer: withBackend((backend, request) => {
        const claim = JSON.parse(String(request.body)) as ClaimRequest
        return answerClaim(backend, readType(request.name), claim, { ...request, isForwarded: true })
      }),
    },
    {
      method: 'POST',
      path: '/internal/work/{type}/news',
      role: 'server',
      bodyBytesMax: LIMITS.reportsBytes,
      answer: withBackend(async ({ claims }, { name, body }) =>
        ok(await claims.hear(readType(name), JSON.parse(String(body)) as AttemptNews)),
      ),
    },
    internalRoute('http-workers', ({ claims }) => Promise.resolve(claims.listWorkers())),
  ],
  schemas: {
    Claim: objectOf(
      { worker: described('Its name, which no other worker has.', text) },
      {
        max: described("How many executions it can start; 1 by default. 0 ends the worker's waiting claims.", count),
        wait: described('A duration of up to 25s; 20s by default.', text),
      },
    ),
    Execution: executionSchema(),
    Report: objectOf(
      { event: oneOf(REMOTE_REPORT_NAMES), job_id: text, scheduled_time: count, token: text },
      {
        ...{ attempt: count, owner: text, started_at: count, duration_ms: count, progress: number, logs: text },
        ...{ result: described('Any JSON value.'), result_dropped: flag, follow_ups: listOf(ref('Command')) },
        ...{ error: text, code: text, stack: text, retry: flag, delay_ms: count, hold_key: flag, handed_back: flag },
        ...{ checkpoint: described("Any JSON value, for the run's later attempts."), callback: flag },
      },
    ),
  },
}
