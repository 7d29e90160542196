import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry'
import { Type } from 'avsc'
import { isObject } from '../../model/field-readers'
import { systemClock } from '../../support/clock'
import { messageOf } from '../../support/logger'
import { TIME_TYPES } from './avro-types'

const TIMEOUT_MS = 5000

type Middleware = NonNullable<ConstructorParameters<typeof SchemaRegistry>[0]['middlewares']>[number]

/** The registry is unavailable or gave a bad response. This does not mean that any record is invalid. */
export class RegistryFailure extends Error {
  override readonly name = 'RegistryFailure'
}

/** The registry rejects one of our schemas. Retrying will not help. */
export class RegistryRefusal extends Error {
  override readonly name = 'RegistryRefusal'
}

const REFUSALS: Partial<Record<number, string>> = {
  401: 'it refused our credentials',
  403: 'it refused our credentials',
  409: "the schema does not fit the subject's earlier versions, under its compatibility setting",
  422: 'it takes no such schema, or is read-only',
}

/**
 * The library's low-level API. Its `register` method is avoided, because it sets a new subject's compatibility to
 * BACKWARD, overriding the registry's policy.
 */
interface SubjectApi {
  api: { Subject: { register(call: { subject: string; body: object }): Promise<{ data(): { id?: number } }> } }
}

/** Registers and fetches schemas. Error messages never include the URL's password. */
export class RegistryClient {
  private readonly host: string
  private readonly auth: { username: string; password: string } | undefined

  /** `knownSubject` is a subject that must exist. A registry without it is the wrong registry, or is still loading. */
  constructor(
    url: string,
    private readonly knownSubject: string,
  ) {
    const { origin, pathname, username, password } = new URL(url)
    this.host = origin + pathname.replace(/\/$/, '')
    this.auth = username
      ? { username: decodeURIComponent(username), password: decodeURIComponent(password) }
      : undefined
  }

  /** Looks the schema up first, so that no write permission is needed if it is already registered. */
  register(subject: string, schema: object): Promise<number> {
    const wrapped = { type: SchemaType.AVRO, schema: JSON.stringify(schema) } as const
    return this.ask(`register a schema for ${subject}`, RegistryRefusal, async (registry) => {
      const lookUp = (): Promise<number> => registry.getRegistryIdBySchema(subject, wrapped)
      const id = await lookUp().catch((error: Error) => {
        if (error.name !== 'ConfluentSchemaRegistryError') throw error
        const { Subject } = (registry as unknown as SubjectApi).api
        return Subject.register({ subject, body: { schema: wrapped.schema } }).then(
          (answer) => answer.data().id,
          // When several callers create one subject at once, Apicurio answers 409 to all but the first.
          (refusal: Error) => lookUp().catch(() => Promise.reject(refusal)),
        )
      })
      if (id === undefined || !Number.isInteger(id)) throw new Error('its answer has no id')
      return id
    })
  }

  async fetch(id: number): Promise<object | 'unknown' | 'not Avro'> {
    if (id <= 0) return 'unknown'
    // Even a refusal counts as an outage here, so that the record that needs the schema waits and is not rejected.
    return this.ask(`send the schema ${id}`, RegistryFailure, async (registry) => {
      try {
        const type: unknown = await registry.getSchema(id)
        return Type.isType(type) ? ((type as Type).schema({ exportAttrs: true }) as object) : 'not Avro'
      } catch (error) {
        const { name, status } = error as Error & { status?: number }
        if (name === 'ConfluentSchemaRegistryArgumentError') return 'not Avro'
        if (status !== 404) throw error
        await registry.getLatestSchemaId(this.knownSubject)
        return 'unknown'
      }
    })
  }

  /**
   * Uses a new client for each call. After a truncated response the library waits forever, and would make later calls
   * for the same schema wait too.
   */
  private ask<Result>(
    action: string,
    Refusal: new (message: string) => Error,
    use: (registry: SchemaRegistry) => Promise<Result>,
  ): Promise<Result> {
    const { host, auth } = this
    const registry = new SchemaRegistry(
      { host, auth, clientId: 'duewheel', retry: { retries: 0 }, middlewares: [timeoutAndValidate] },
      // avsc drops from a schema the logical types that it has not been given.
      { [SchemaType.AVRO]: { logicalTypes: TIME_TYPES } },
    )
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown): void => {
        const { status = 0 } = cause as { status?: number }
        const message = `the schema registry at ${host} could not ${action}`
        const refusal = REFUSALS[status]
        reject(
          refusal
            ? new Refusal(`${message}: ${refusal} (${status})`)
            : new RegistryFailure(`${message}: ${causeOf(cause)}`),
        )
      }
      const cancel = systemClock.after(2 * TIMEOUT_MS, () => fail('its answer never ended'))
      void use(registry).then(resolve, fail).finally(cancel)
    })
  }
}

/** The library reports a failed connection as if the registry had answered 400. */
function causeOf(error: unknown): string {
  return messageOf(error).replace(/^duewheel - Error, status 400: /, '')
}

/** The library has no timeout, and mistakes a proxy's HTML page for a bad schema. This middleware fixes both. */
const timeoutAndValidate: Middleware = () => ({
  request: (request) => request.enhance({ timeout: TIMEOUT_MS }),
  async response(next) {
    const response = await next()
    const request = response.request()
    if (request.method() !== 'get') return response
    const data: unknown = response.data()
    if (!isObject(data) || typeof data.schema !== 'string') {
      throw new Error(`it answered ${response.status()}, with no schema`)
    }
    return response.enhance({ rawData: JSON.stringify({ ...data, schema: withoutDefaults(data.schema) }) })
  },
})

/** Removes default values. Reading does not need them, and avsc rejects some defaults that Java accepts. */
function withoutDefaults(schema: string): string {
  try {
    return JSON.stringify(JSON.parse(schema), (name, value: unknown) => (name === 'default' ? undefined : value))
  } catch {
    return schema
  }
}
