// Node's hooks for `import`. They run in a thread of their own.
import type { InitializeHook, LoadHook, ResolveHook } from 'node:module'
import { realpathSync } from 'node:fs'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { Compiled } from './compile'
import { Sources } from './sources'

let sources: Sources

export const initialize: InitializeHook<Map<string, Compiled>> = (compiled) => {
  sources = new Sources(compiled)
}

const pathOf = (url: string | undefined): string => (url?.startsWith('file:') ? fileURLToPath(url) : '')

export const resolve: ResolveHook = async (specifier, context, next) => {
  const importer = pathOf(context.parentURL)
  const found = sources.resolve(specifier, importer)
  if (!found) return next(specifier, context)
  const url = pathToFileURL(realpathSync(found.file)).href
  // Node knows best which of a package's files to load, but it finds none for a name like "lodash/get".
  const resolved = await (found.isInPackage
    ? Promise.resolve(next(specifier, context)).catch(() => ({ url }))
    : { url, shortCircuit: true })
  return resolved.url.endsWith('.json') ? { ...resolved, importAttributes: { type: 'json' } } : resolved
}

export const load: LoadHook = (url, context, next) => {
  const file = pathOf(url)
  if (!sources.has(file)) return next(url, context)
  const compiled = sources.get(file)
  const source = compiled.format === 'module' ? compiled.code : moduleThatRequires(file, compiled)
  return { format: 'module', source, shortCircuit: true }
}

/** Node would look for a CommonJS file's exports in the file on disk, and could not read them from TypeScript. */
function moduleThatRequires(file: string, { exportNames, followsNode }: Compiled): string {
  const names = exportNames.filter((name) => name !== 'default').map((name) => JSON.stringify(name))
  const hasOwnDefault = !followsNode && exportNames.includes('default')
  return [
    `import { createRequire } from 'node:module'`,
    `const loaded = createRequire(import.meta.url)(${JSON.stringify(file)})`,
    `export default ${hasOwnDefault ? 'loaded.default' : 'loaded'}`,
    ...names.map((name, index) => `const value${index} = loaded[${name}]; export { value${index} as ${name} }`),
  ].join('\n')
}
