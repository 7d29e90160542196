import { type AccessView, ROLES, typesGranted } from '../../../model/access'
import { described, listOf, objectOf, oneOf, orNull, text } from '../../../support/json-schema'
import { ok } from '../answers'
import { reading, type Resource } from '../route'

// What the API says about itself and its caller.

export const META: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/access',
      role: 'any',
      operation: reading(
        'getAccess',
        'Who the caller is, and what it may do',
        objectOf({
          actor: text,
          right: described('"write" if it may send commands.', oneOf(['read', 'write'])),
          grants: listOf(
            objectOf({ role: oneOf(ROLES), types: described('Null for all types.', orNull(listOf(text))) }),
          ),
        }),
        [],
      ),
      answer({ caller }) {
        const { actor, grants } = caller!
        const right = typesGranted(grants, 'schedule') === undefined ? 'read' : 'write'
        return ok({ actor, right, grants } satisfies AccessView)
      },
    },
    {
      method: 'GET',
      path: '/openapi.json',
      role: 'any',
      operation: reading('getOpenApi', 'This document', { type: 'object' }, []),
      answer: ({ openApiDocument }) => ok(openApiDocument()),
    },
  ],
}
