import { findKeys } from '../../src/shard/queries/key-search'

/** A shard's query for a type's keys, as `GET /types/{type}/keys` asks it. */
export const keysQuery = (type, search) => (state) =>
  findKeys(state, { type, prefix: '', state: null, withSettings: [], after: null, countMax: 10, ...search })
