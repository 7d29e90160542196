import { STATUS_CODES } from 'node:http'
import fastifySwagger from '@fastify/swagger'
import type { FastifyInstance, FastifySchema } from 'fastify'
import type { JsonSchema } from '../../support/json-schema'
import { readPackageInfo } from '../../support/package-files'
import { PROBLEM_SCHEMA } from './answers'
import { ref, type Resource, type Route } from './route'

/** Makes `app.swagger()` describe the routes that are added after this call. The schemas are never used to validate. */
export function registerOpenApi(app: FastifyInstance, resources: readonly Resource[]): void {
  const { version, description } = readPackageInfo()
  for (const schemas of [{ Problem: PROBLEM_SCHEMA }, ...resources.map(({ schemas = {} }) => schemas)]) {
    for (const [$id, schema] of Object.entries(schemas)) app.addSchema({ $id, ...schema })
  }
  app.register(fastifySwagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'duewheel', version, description },
      // The empty entry makes the token optional, since a server may run without one.
      security: [{ token: [] }, {}],
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
    refResolver: { buildLocalReference: ({ $id }) => $id as string },
    transform: ({ url, route }) => ({ url, schema: schemaOf(route.config?.route) }),
    transformObject: (document) => withOptionalBodies(document as OpenApi, resources),
  })
}

function schemaOf({ operation, query, role, takesSomeTypes }: Partial<Route> = {}): FastifySchema {
  if (!operation) return { hide: true }
  const contentOf = (schemas: Record<string, JsonSchema>): object =>
    Object.fromEntries(Object.entries(schemas).map(([type, schema]) => [type, { schema }]))
  const response: Record<string, object> = {}
  for (const [status, { description, schema, type = 'application/json' }] of Object.entries(operation.answers)) {
    response[status] = { description, content: contentOf({ [type]: schema }) }
  }
  for (const status of role === 'none' ? operation.problems : [...operation.problems, 401, 403]) {
    const content = contentOf({ 'application/problem+json': ref('Problem') })
    response[status] = { description: STATUS_CODES[status], content }
  }
  return {
    operationId: operation.id,
    summary: operation.summary,
    querystring: query && { type: 'object', properties: query },
    body: operation.body && { content: contentOf(operation.body.content) },
    response,
    security: role === 'none' ? [] : undefined,
    ...{ 'x-role': role, 'x-takes-some-types': takesSomeTypes ?? false },
  }
}

interface OpenApi {
  openapiObject: { paths: Record<string, Record<string, { requestBody: { required: boolean } }>> }
}

/** The library marks every body as required. */
function withOptionalBodies({ openapiObject }: OpenApi, resources: readonly Resource[]): object {
  for (const { path, method, operation } of resources.flatMap(({ routes }) => routes)) {
    if (operation?.body?.isOptional) openapiObject.paths[path]![method.toLowerCase()]!.requestBody.required = false
  }
  return openapiObject
}
