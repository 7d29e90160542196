import { readChoice } from '../../model/field-readers'
import type { QueryValues } from '../../protocol/http-query'

export function readSwitch(query: QueryValues, name: string): boolean {
  return readChoice(name, query[name] ?? 'false', ['true', 'false']) === 'true'
}
