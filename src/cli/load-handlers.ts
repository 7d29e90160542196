import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { isObject } from '../model/field-readers'
import { messageOf } from '../support/logger'
import { Hooks, WorkerHandlers } from '../worker/handlers/handler-options'
import { UsageError } from './process'
import { importTypeScript } from './typescript/import-typescript'
import { needsCompiling } from './typescript/sources'

export interface HandlersModule extends Hooks {
  handlers: WorkerHandlers
}

type Exports = Hooks & { default?: unknown }

/** An ES, CommonJS or TypeScript module. Its default export is the handlers, and it may export `middleware`, `onError` and `codec`. */
export async function loadHandlers(file: string): Promise<HandlersModule> {
  const path = resolve(file)
  if (!existsSync(path)) throw new UsageError(`there is no handlers file at ${path}`)
  const loaded = await importModule(path).catch((error: unknown) => {
    throw new Error(`${file} could not be loaded: ${messageOf(error)}`, { cause: error })
  })
  // TypeScript and Babel put the exports one level deeper when they compile to CommonJS.
  const exported =
    isObject(loaded.default) && isObject(loaded.default.default) && !('handle' in loaded.default.default)
      ? (loaded.default as Exports)
      : loaded
  const handlers = exported.default
  if (!isObject(handlers)) throw new UsageError(`${file} must have a default export like { email: async (job) => {} }`)
  // A CommonJS module's handlers are its named exports too, and one may well be for a job type called `middleware`.
  const hookOf = <Name extends keyof Hooks>(name: Name): Hooks[Name] =>
    exported[name] === handlers[name] ? undefined : exported[name]
  return {
    handlers: handlers as WorkerHandlers,
    middleware: hookOf('middleware'),
    onError: hookOf('onError'),
    codec: hookOf('codec'),
  }
}

function importModule(path: string): Promise<Exports> {
  return needsCompiling(path) ? importTypeScript(path) : (import(pathToFileURL(path).href) as Promise<Exports>)
}
