import { DEFAULT_DEMAND_WITHIN, type DemandView } from '../../../model/demand'
import { readType } from '../../../model/field-readers'
import { count, described, objectOf, text } from '../../../support/json-schema'
import { ok, problemOf } from '../answers'
import { internalRoute, reading, ref, type Resource, withBackend } from '../route'
import { gatherDemand, ownDemand, readWithin } from './demand'

const NO_DEMAND: DemandView = { due: 0, running: 0, coming: 0, total: 0, oldest_due_ms: 0 }
const within = { ...text, default: DEFAULT_DEMAND_WITHIN, description: 'How far ahead coming runs are counted.' }

export const DEMAND: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/types/{type}/demand',
      role: 'monitor',
      takesSomeTypes: true,
      query: { within },
      operation: reading('getDemand', "How many workers' slots a type could fill", ref('Demand'), [400, 503]),
      answer: withBackend(async (backend, { name, query }) => {
        readWithin(query.within)
        const byType = await gatherDemand(backend, { ...query, type: readType(name) })
        return byType instanceof Map ? ok(byType.get(name) ?? NO_DEMAND) : problemOf(byType)
      }),
    },
    internalRoute('demand', ownDemand, { type: text, within }),
  ],
  schemas: {
    Demand: objectOf({
      due: described(
        'Runs that lack only a worker. Those that a pause, a limit or a key holds back are left out.',
        count,
      ),
      running: count,
      coming: described('Runs that come due within the span, to the end of its last minute.', count),
      total: described('The sum of those three.', count),
      oldest_due_ms: described('How long the oldest of the due runs has waited, or 0.', count),
    }),
  },
}
