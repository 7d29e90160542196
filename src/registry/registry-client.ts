import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry'
import { Type } from 'avsc'
import { isObject } from '../model/fields'
import { systemClock } from '../runtime/clock'
import { messageOf } from '../runtime/logger'

const TIMEOUT_MS = 5000

type Middleware = NonNullable<ConstructorParameters<typeof SchemaRegistry>[0]['middlewares']>[number]

/** The registry did not answer as it should. That says nothing about any record. */
export class RegistryFailure extends Error {
  override readonly name = 'RegistryFailure'
}

/** Registers and fetches schemas. No error names the URL's password. */
export class RegistryClient {
  private readonly host: string
  private readonly auth: { username: string; password: string } | undefined

  /** `witness` is a subject that exists. A registry that lacks it is not ours, or is still loading. */
  constructor(
    url: string,
    private readonly witness: string,
  ) {
    const { origin, pathname, username, password } = new URL(url)
    this.host = origin + pathname.replace(/\/$/, '')
    this.auth = username
      ? { username: decodeURIComponent(username), password: decodeURIComponent(password) }
      : undefined
  }

  /** Looks first, so that a schema which is there already takes no right to write. */
  register(subject: string, schema: object): Promise<number> {
    const wrapped = { type: SchemaType.AVRO, schema: JSON.stringify(schema) } as const
    return this.ask(`register a schema for ${subject}`, async (registry) => {
      const register = async (options?: object): Promise<number> =>
        (await registry.register(wrapped, { subject, ...options })).id
      const id = await registry
        .getRegistryIdBySchema(subject, wrapped)
        .catch((error: Error) => (error.name === 'ConfluentSchemaRegistryError' ? register() : Promise.reject(error)))
        .catch((error: Error) => {
          // The client insists on being told the subject's compatibility, which only its refusal reveals.
          const compatibility = /does not match the configuration \(\w+ != (\w+)\)/.exec(error.message)?.[1]
          return compatibility ? register({ compatibility }) : Promise.reject(error)
        })
      if (!Number.isInteger(id)) throw new Error('its answer has no id')
      return id
    })
  }

  async fetch(id: number): Promise<object | 'unknown' | 'not Avro'> {
    if (id <= 0) return 'unknown'
    return this.ask(`send the schema ${id}`, async (registry) => {
      try {
        const type: unknown = await registry.getSchema(id)
        return Type.isType(type) ? ((type as Type).schema() as object) : 'not Avro'
      } catch (error) {
        const { name, status } = error as Error & { status?: number }
        if (name === 'ConfluentSchemaRegistryArgumentError') return 'not Avro'
        if (status !== 404) throw error
        await registry.getLatestSchemaId(this.witness)
        return 'unknown'
      }
    })
  }

  /** With a new client each time: one whose answer was cut off waits for it for ever, and so would all who ask again. */
  private ask<Result>(action: string, use: (registry: SchemaRegistry) => Promise<Result>): Promise<Result> {
    const { host, auth } = this
    const registry = new SchemaRegistry({
      host,
      auth,
      clientId: 'duewheel',
      retry: { retries: 0 },
      middlewares: [strictly],
    })
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown): void => {
        const { status } = cause as { status?: number }
        const why = status === 401 || status === 403 ? `it refused our credentials (${status})` : messageOf(cause)
        reject(new RegistryFailure(`the schema registry at ${host} could not ${action}: ${why}`))
      }
      const cancel = systemClock.after(2 * TIMEOUT_MS, () => fail('its answer never ended'))
      void use(registry).then(resolve, fail).finally(cancel)
    })
  }
}

/** The client has no timeout, and takes a proxy's page of HTML for a bad schema. */
const strictly: Middleware = () => ({
  request: (request) => request.enhance({ timeout: TIMEOUT_MS }),
  async response(next) {
    const response = await next()
    const request = response.request()
    if (request.method() !== 'get' || request.path().includes('/config/')) return response
    const data: unknown = response.data()
    if (!isObject(data) || typeof data.schema !== 'string') {
      throw new Error(`it answered ${response.status()}, with no schema`)
    }
    return response.enhance({ rawData: JSON.stringify({ ...data, schema: withoutDefaults(data.schema) }) })
  },
})

/** Reading needs none, and avsc refuses some that Java lets through. */
function withoutDefaults(schema: string): string {
  try {
    return JSON.stringify(JSON.parse(schema), (name, value: unknown) => (name === 'default' ? undefined : value))
  } catch {
    return schema
  }
}
