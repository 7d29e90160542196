// Checks the handlers and hooks that a worker is given.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkCodec } from '../../client/codec'
import { isObject, readDuration, readInteger, readType, refuseUnknown } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { invalidField } from '../../model/rejection'
import { formatDuration } from '../../model/time/duration'
import { quote } from '../../support/invalid-value'
import { Handler } from './handler'
import { Hooks } from './handler-options'

/** One type's handler, checked. */
export interface HandlerSpec {
  handle: (jobOrJobs: never) => unknown
  schema: StandardSchemaV1 | undefined
  concurrency: number | undefined
  batch: { size: number; waitMs: number } | undefined
}

const DEFAULT_BATCH_WAIT = '50ms'

export function readHandlers(handlers: unknown): Map<string, HandlerSpec> {
  const entries = typeof handlers === 'object' && handlers !== null ? Object.entries(handlers) : []
  if (entries.length === 0) {
    throw invalidField('handlers', 'must map at least one job type to a function, like { email: async (job) => {} }')
  }
  return new Map(
    entries.map(([type, handler]: [string, unknown]) => {
      if (typeof handler !== 'function' && !isObject(handler)) {
        throw invalidField('handlers', `the handler of ${JSON.stringify(type)} is not a function`)
      }
      const options = isObject(handler) ? handler : { handle: (handler as Handler).bind(handlers) }
      return [readType(type), readOptions(`handlers.${type}.`, options)]
    }),
  )
}

function readOptions(prefix: string, options: Record<string, unknown>): HandlerSpec {
  // Only a plain object is checked for unknown options, since an instance of a class has other fields.
  if (options.constructor?.name === 'Object') {
    refuseUnknown(options, ['handle', 'schema', 'concurrency', 'batch'], prefix)
  }
  const { handle, schema, concurrency, batch } = options
  if (typeof handle !== 'function') throw invalidField(`${prefix}handle`, 'is not a function')
  if (schema !== undefined && !isStandardSchema(schema)) {
    throw invalidField(`${prefix}schema`, 'is not a Standard Schema, such as one of zod 3.24 or later')
  }
  return {
    handle: (handle as Handler).bind(options),
    schema,
    concurrency:
      concurrency === undefined
        ? undefined
        : readInteger(`${prefix}concurrency`, concurrency, 1, LIMITS.workerConcurrency),
    batch: batch === undefined ? undefined : readBatch(`${prefix}batch`, batch),
  }
}

function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as Partial<StandardSchemaV1> | null)?.['~standard']?.validate === 'function'
}

function readBatch(field: string, batch: unknown): HandlerSpec['batch'] {
  if (!isObject(batch)) {
    throw invalidField(field, `expected an object like { size: 100, wait: '1s' }, got ${quote(batch)}`)
  }
  refuseUnknown(batch, ['size', 'wait'], `${field}.`)
  const waitMs = readDuration(`${field}.wait`, batch.wait ?? DEFAULT_BATCH_WAIT)
  if (waitMs > LIMITS.batchWaitMs) throw invalidField(`${field}.wait`, `is over ${formatDuration(LIMITS.batchWaitMs)}`)
  return { size: readInteger(`${field}.size`, batch.size, 1, LIMITS.batchJobs), waitMs }
}

export function checkHooks({ middleware = [], onError, codec }: Hooks): void {
  checkCodec(codec)
  if (!Array.isArray(middleware) || middleware.some((one) => typeof one !== 'function')) {
    throw invalidField('middleware', 'must be a list of functions, like [(job, next) => next()]')
  }
  if (onError !== undefined && typeof onError !== 'function') throw invalidField('onError', 'is not a function')
}

/** How many attempts of a type may be under way. A batch handler's `concurrency` counts its calls. */
export function slotsOf({ concurrency, batch }: HandlerSpec, defaultConcurrency: number): number {
  return Math.min((concurrency ?? defaultConcurrency) * (batch?.size ?? 1), LIMITS.workerConcurrency)
}
