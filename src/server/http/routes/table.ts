import { ok } from '../answers'
import { openApiDocument } from '../openapi'
import { objectOf } from '../schemas'
import { CONTROL_ROUTES } from './controls'
import { DASHBOARD_ROUTES } from './dashboard'
import { HEALTH_ROUTES } from './health'
import { JOB_ROUTES } from './jobs'
import { reading, type Route } from './route'

export const ROUTES: Route[] = [
  ...JOB_ROUTES,
  ...CONTROL_ROUTES,
  ...HEALTH_ROUTES,
  ...DASHBOARD_ROUTES,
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
    answer: () => ok(openApiDocument(ROUTES)),
  },
]
