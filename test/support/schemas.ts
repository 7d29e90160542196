import Ajv from 'ajv/dist/2020'

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/

/** Our schemas allow more fields, for later releases. Today's records must have none that is not described. */
function closed(schema) {
  if (Array.isArray(schema) || typeof schema !== 'object' || schema === null) return schema
  const copy = Object.fromEntries(Object.entries(schema).map(([name, value]) => [name, closed(value)]))
  return schema.type === 'object' && schema.properties ? { ...copy, additionalProperties: false } : copy
}

/** Returns a function that lists how a value departs from a JSON Schema. */
export function checkerOf(schema) {
  const validate = new Ajv({ strict: false, formats: { 'date-time': ISO_TIME } }).compile(closed(schema))
  return (value) => (validate(value) ? [] : validate.errors.map((error) => ({ ...error, value })))
}
