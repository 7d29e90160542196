import { objectOf } from '../../../support/json-schema'
import { ok } from '../answers'
import { reading, type Resource } from '../route'

// What the API says about itself and its caller.

export const META: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/access',
      operation: reading(
        'getAccess',
        'What the caller may do',
        objectOf({ right: { type: 'string', enum: ['read', 'write'] } }),
        [],
      ),
      answer: ({ right }) => ok({ right: right() }),
    },
    {
      method: 'GET',
      path: '/openapi.json',
      operation: reading('getOpenApi', 'This document', { type: 'object' }, []),
      answer: ({ openApiDocument }) => ok(openApiDocument()),
    },
  ],
}
