import { count, listOf, objectOf, text, time } from '../../../support/json-schema'
import { internalRoute, reading, ref, type Resource, withBackend } from '../route'
import { answerForecast, ownForecast } from './forecast'

const FORECAST_QUERY = {
  from: { ...text, description: 'The default is the start of the current step.' },
  to: { ...text, description: 'The default is a day later.' },
  step: { ...text, default: '1h' },
}

export const FORECAST: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/forecast',
      role: 'monitor',
      takesSomeTypes: true,
      query: FORECAST_QUERY,
      operation: reading('getForecast', 'How many runs are due in each coming interval', ref('Forecast'), [400, 503]),
      hasLargeAnswer: true,
      answer: withBackend((backend, { query, allowedTypes }) => answerForecast(backend, query, allowedTypes)),
    },
    { ...internalRoute('forecast', ownForecast, FORECAST_QUERY), hasLargeAnswer: true },
  ],
  schemas: {
    Forecast: objectOf({
      from: time,
      to: time,
      step: text,
      intervals: listOf(objectOf({ from: time, runs: count, types: { type: 'object', additionalProperties: count } })),
    }),
  },
}
