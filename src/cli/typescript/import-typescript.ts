import { realpathSync } from 'node:fs'
import Module, { createRequire, register } from 'node:module'
import { pathToFileURL } from 'node:url'
import { COMPILED_EXTENSIONS, Sources } from './sources'

/** Node 20 has no public hooks for `require`. These are the ones that every such loader uses. */
interface CommonJsLoader {
  _resolveFilename: (specifier: string, parent: { filename?: string | null } | undefined, ...rest: unknown[]) => string
  _extensions: Record<string, (module: { _compile(code: string, file: string): void }, file: string) => void>
}

const sources = new Sources()

/** Loads a module as TypeScript would compile it under its tsconfig, and lets this process load others from then on. */
export async function importTypeScript(path: string): Promise<object> {
  const file = realpathSync(path)
  const { format } = sources.get(file)
  process.setSourceMapsEnabled(true)
  hookRequire()
  register('./import-hooks.js', pathToFileURL(__filename), { data: sources.compiled })
  if (format === 'module') return import(pathToFileURL(file).href) as Promise<object>
  const loaded = createRequire(file)(file) as { __esModule?: true; default?: unknown } | null
  return loaded?.__esModule && 'default' in loaded ? loaded : { default: loaded }
}

/** The files that have been compiled, and their tsconfigs. */
export function compiledFiles(): string[] {
  return Array.from(sources.compiled).flatMap(([file, { configFile }]) => [file, configFile ?? file])
}

function hookRequire(): void {
  const loader = Module as unknown as CommonJsLoader
  const { _resolveFilename: resolveInNode, _extensions: extensions } = loader
  loader._resolveFilename = (specifier, parent, ...rest) => {
    const found = sources.resolve(specifier, parent?.filename ?? '')
    return resolveInNode.call(loader, found && !found.isInPackage ? found.file : specifier, parent, ...rest)
  }
  // Node gives a file to the handler for ".js" unless its extension has another.
  const loadInNode = extensions['.js']!
  for (const extension of ['.js', ...COMPILED_EXTENSIONS]) {
    extensions[extension] = (module, file) =>
      sources.has(file) ? module._compile(sources.getCommonJs(file).code, file) : loadInNode(module, file)
  }
}
