import { AUDIT } from './audit/routes'
import { BATCH } from './batch/routes'
import { BULK } from './bulk/routes'
import { CALENDARS } from './calendars/routes'
import { CLUSTER } from './cluster/routes'
import { DEAD } from './dead/routes'
import { DEMAND } from './demand/routes'
import { EVENTS } from './events/routes'
import { FORECAST } from './forecast/routes'
import { JOBS } from './jobs/routes'
import { KEYS } from './keys/routes'
import { META } from './meta/routes'
import { NAMESPACE } from './namespace/routes'
import { NEXT } from './next/routes'
import { PROBES } from './probes/routes'
import { REJECTED } from './rejected/routes'
import { RESHARD } from './reshard/routes'
import type { Resource, Route } from './route'
import { STATS } from './stats/routes'
import { STATUS } from './status/routes'
import { TYPES } from './types/routes'
import { WORK } from './work/routes'

/** Each resource has a folder with its routes, schemas and handlers. */
export const RESOURCES: Resource[] = [
  JOBS,
  BATCH,
  WORK,
  BULK,
  EVENTS,
  NEXT,
  DEAD,
  REJECTED,
  AUDIT,
  TYPES,
  KEYS,
  CALENDARS,
  FORECAST,
  DEMAND,
  STATS,
  NAMESPACE,
  RESHARD,
  CLUSTER,
  STATUS,
  PROBES,
  META,
]

export const ROUTES: Route[] = RESOURCES.flatMap(({ routes }) => routes)
