import { SchemaRegistry, SchemaType } from '@kafkajs/confluent-schema-registry'
import { Type } from 'avsc'
import { messageOf } from '../runtime/logger'

const TIMEOUT_MS = 5000

/** The registry did not answer as it should. That says nothing about any record. */
export class RegistryFailure extends Error {
  override readonly name = 'RegistryFailure'
}

/** Registers and fetches schemas. No error names the URL's password. */
export class RegistryClient {
  private readonly registry: SchemaRegistry
  private readonly host: string

  /** `witness` is a subject that exists. A registry that lacks it is not ours, or is still loading. */
  constructor(
    url: string,
    private readonly witness: string,
  ) {
    const { origin, pathname, username, password } = new URL(url)
    this.host = origin + pathname.replace(/\/$/, '')
    this.registry = new SchemaRegistry({
      host: this.host,
      auth: username ? { username: decodeURIComponent(username), password: decodeURIComponent(password) } : undefined,
      clientId: 'duewheel',
      retry: { retries: 0 },
      middlewares: [() => ({ request: (request) => request.enhance({ timeout: TIMEOUT_MS }) })],
    })
  }

  /** Looks first, so that a schema which is there already takes no right to write. */
  async register(subject: string, schema: object): Promise<number> {
    const { registry } = this
    const wrapped = { type: SchemaType.AVRO, schema: JSON.stringify(schema) } as const
    const register = async (options?: object): Promise<number> =>
      (await registry.register(wrapped, { subject, ...options })).id
    try {
      return await registry.getRegistryIdBySchema(subject, wrapped).catch((error: unknown) => {
        if ((error as Error).name !== 'ConfluentSchemaRegistryError') throw error
        return register()
      })
    } catch (error) {
      // The client insists on being told the subject's compatibility, which only its refusal reveals.
      const compatibility = /does not match the configuration \(\w+ != (\w+)\)/.exec(messageOf(error))?.[1]
      const fail = (cause: unknown): never => this.fail(`register a schema for ${subject}`, cause)
      return compatibility ? register({ compatibility }).catch(fail) : fail(error)
    }
  }

  async fetch(id: number): Promise<object | 'unknown' | 'not Avro'> {
    if (id <= 0) return 'unknown'
    try {
      const type: unknown = await this.registry.getSchema(id)
      return Type.isType(type) ? ((type as Type).schema() as object) : 'not Avro'
    } catch (error) {
      const { name, status } = error as Error & { status?: number }
      if (name === 'ConfluentSchemaRegistryArgumentError') return 'not Avro'
      if (status !== 404) this.fail(`send the schema ${id}`, error)
      await this.registry
        .getLatestSchemaId(this.witness)
        .catch((error: unknown) => this.fail(`find ${this.witness}`, error))
      return 'unknown'
    }
  }

  private fail(action: string, cause: unknown): never {
    const { status } = cause as { status?: number }
    const why = status === 401 || status === 403 ? `it refused our credentials (${status})` : messageOf(cause)
    throw new RegistryFailure(`the schema registry at ${this.host} could not ${action}: ${why}`)
  }
}
