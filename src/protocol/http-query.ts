import { suggest } from '../model/field-readers'
import { invalidField, Rejection } from '../model/rejection'
import { quote } from '../support/invalid-value'

export type QueryValues = Partial<Record<string, string>>

/** Refuses unknown parameters, so that a condition such as `?if_version=2` is never ignored. An empty value is no value. */
export function readQuery(query: object, known: readonly string[], takesBody: boolean): QueryValues {
  for (const [name, value] of Object.entries(query)) {
    if (Array.isArray(value)) throw invalidField(name, 'is given more than once')
    if (known.includes(name)) continue
    const adviceWithoutQuery = takesBody ? 'put it in the JSON body' : 'this route takes none'
    const advice = known.length > 0 ? suggest(name, known) : adviceWithoutQuery
    throw new Rejection('unknown_field', `unknown query parameter ${quote(name)}: ${advice}`, name)
  }
  return Object.fromEntries(Object.entries(query as QueryValues).filter(([, value]) => value !== ''))
}
