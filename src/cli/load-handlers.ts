import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { isObject } from '../model/field-readers'
import { messageOf } from '../support/logger'
import type { Handlers } from '../worker/handlers/handler'
import { UsageError } from './process'

/** The default export of an ES or CommonJS module. */
export async function loadHandlers(file: string): Promise<Handlers> {
  const path = resolve(file)
  if (!existsSync(path)) throw new UsageError(`there is no handlers file at ${path}`)
  const loaded = (await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw new Error(`${file} could not be loaded: ${messageOf(error)}`, { cause: error })
  })) as { default?: unknown }
  // TypeScript and Babel put a default export one level deeper when they compile to CommonJS.
  const handlers =
    isObject(loaded.default) && isObject(loaded.default.default) ? loaded.default.default : loaded.default
  if (!isObject(handlers)) throw new UsageError(`${file} must have a default export like { email: async (job) => {} }`)
  return handlers as Handlers
}
