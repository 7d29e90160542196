import { fact } from './record'

const BOUNDS = ['minimum', 'maximum', 'maxLength', 'maxItems', 'pattern', 'default']

/** The facts of an object's JSON Schema. An input may come to take more, and an output to have more fields. */
export function* schemaFacts(subject, schema, options) {
  const { properties = {}, required = [], items, additionalProperties, anyOf = [] } = schema
  if (schema.$ref) yield fact(subject, '(is)', nameOf(schema))
  if (options.isInput && schema.properties) yield fact(subject, '(demands)', [...required].sort())
  for (const [name, field] of Object.entries(properties).filter(([name, field]) => field && options.isShown(name))) {
    for (const value of valuesOf(field, required.includes(name), options)) yield fact(subject, name, value)
    if (!field.$ref) yield* schemaFacts(`${subject}.${name}`, field, options)
  }
  for (const inner of [items, additionalProperties, ...anyOf]) {
    if (typeof inner === 'object') yield* schemaFacts(subject, inner, options)
  }
}

const nameOf = ({ $ref }) => $ref.split('/').at(-1)

function valuesOf(field, isRequired, { isInput, isShown }) {
  const types = [field.$ref ? nameOf(field) : (field.type ?? 'any')].flat()
  const choices = (field.enum ?? [])
    .filter((choice) => choice !== null && isShown(choice))
    .map((choice) => `"${choice}"`)
  if (!isInput) return [types.join('/') + (isRequired ? '' : '?'), ...choices]
  const bounds = BOUNDS.filter((name) => name in field).map((name) => `${name}=${field[name]}`)
  return [...types, ...choices, ...(bounds.length > 0 ? [bounds.join()] : [])]
}

/** The manual hands out the Avro schemas whole, and a reader depends on each field, shown or not. */
export function* avroFacts(subject, { namespace, name, fields }) {
  const withoutDocs = (value) => JSON.stringify(value, (key, inner) => (key === 'doc' ? undefined : inner))
  const demanded = fields.filter((field) => !('default' in field)).map((field) => field.name)
  yield fact(subject, '(is)', `${namespace}.${name}`)
  yield fact(subject, '(demands)', demanded)
  for (const field of fields) {
    const text = withoutDocs(field.type) + ('default' in field ? `=${withoutDocs(field.default)}` : '')
    yield fact(subject, field.name, text.replaceAll('"', ''))
  }
}
