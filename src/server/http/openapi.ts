import { STATUS_CODES } from 'node:http'
import { PACKAGE } from '../../support/package-files'
import { components, type JsonSchema, ref, text } from './schemas'

export interface Operation {
  id: string
  summary: string
  /** Schemas by media type. */
  body?: { content: Record<string, JsonSchema>; isOptional?: boolean }
  answers: Record<number, { description: string; schema: JsonSchema; type?: string }>
  /** The statuses that come with a problem document. */
  problems: number[]
}

interface Described {
  method: string
  path: string
  needs?: string
  query?: Record<string, JsonSchema>
  operation?: Operation
}

export function openApiDocument(routes: readonly Described[]): object {
  const { version, description } = PACKAGE
  const paths: Record<string, Record<string, object>> = {}
  for (const { method, path, needs, query = {}, operation } of routes) {
    if (!operation) continue
    const parameters = [
      ...Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({ name, in: 'path', required: true, schema: text })),
      ...Object.entries(query).map(([name, { description, ...schema }]) => ({
        name,
        in: 'query',
        description,
        schema,
      })),
    ]
    const isOpen = needs === 'nothing'
    const problems = isOpen ? operation.problems : [...operation.problems, 401, 403]
    const described = { ...describe({ ...operation, problems }), parameters, security: isOpen ? [] : undefined }
    paths[path] = { ...paths[path], [method.toLowerCase()]: described }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'duewheel', version, description },
    paths,
    // A server that has no token wants none.
    security: [{ token: [] }, {}],
    components: { schemas: components(), securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
  }
}

function describe({ id, summary, body, answers, problems }: Operation): object {
  const contentOf = (schemas: Record<string, JsonSchema>): object =>
    Object.fromEntries(Object.entries(schemas).map(([type, schema]) => [type, { schema }]))
  const responses: Record<string, object> = {}
  for (const [status, { description, schema, type = 'application/json' }] of Object.entries(answers)) {
    responses[status] = { description, content: contentOf({ [type]: schema }) }
  }
  for (const status of problems) {
    responses[status] = {
      description: STATUS_CODES[status],
      content: contentOf({ 'application/problem+json': ref('Problem') }),
    }
  }
  const requestBody = body && { required: !body.isOptional, content: contentOf(body.content) }
  return { operationId: id, summary, requestBody, responses }
}
