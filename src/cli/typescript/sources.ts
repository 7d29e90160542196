import { isBuiltin } from 'node:module'
import type * as Compile from './compile'
import type { Compiled } from './compile'
import type * as Tsconfig from './tsconfig'

export const COMPILED_EXTENSIONS = ['.ts', '.tsx', '.mts', '.cts', '.jsx']

export function needsCompiling(file: string): boolean {
  return COMPILED_EXTENSIONS.some((extension) => file.endsWith(extension))
}

// The compiler is large, so a thread loads it only once it has a use for it.
const compiler = (): typeof Compile => require('./compile') as typeof Compile
const tsconfig = (): typeof Tsconfig => require('./tsconfig') as typeof Tsconfig

/** The compiled files of a process, by their real paths. Each is compiled at its first use. */
export class Sources {
  /** The ES modules that `require` has asked for, compiled again as CommonJS. */
  private readonly required = new Map<string, Compiled>()

  constructor(readonly compiled = new Map<string, Compiled>()) {}

  /** A JavaScript file is compiled too, if `allowJs` has made it part of a program. */
  has(file: string): boolean {
    return needsCompiling(file) || this.compiled.has(file)
  }

  get(file: string): Compiled {
    return this.getFrom(this.compiled, file)
  }

  /** Node's `require` can load an ES module, but not through our hooks, so that module's own imports would fail. */
  getCommonJs(file: string): Compiled {
    const compiled = this.get(file)
    return compiled.format === 'commonjs' ? compiled : this.getFrom(this.required, file)
  }

  /** Undefined if the importer was not compiled here, or if TypeScript finds no file. */
  resolve(specifier: string, importer: string): { file: string; isInPackage: boolean } | undefined {
    const from = this.compiled.get(importer) ?? this.required.get(importer)
    const found = from && !isBuiltin(specifier) ? compiler().resolveImport(specifier, importer, from) : undefined
    const isInPackage = found?.isExternalLibraryImport === true && !specifier.startsWith('.')
    return found && { file: found.resolvedFileName, isInPackage }
  }

  private getFrom(known: Map<string, Compiled>, file: string): Compiled {
    if (!known.has(file)) {
      const project = tsconfig().projectOf(file)
      // A file that the first program missed is imported by a computed name. Its siblings are likely to follow.
      const siblings = known.size > 0 ? project.fileNames : []
      for (const [path, compiled] of compiler().compile([file, ...siblings], project, known === this.required)) {
        if (!known.has(path)) known.set(path, compiled)
      }
    }
    const compiled = known.get(file)
    if (!compiled) throw new Error(`${file} has only declarations, and no code to run`)
    if (compiled.problem !== undefined) throw new SyntaxError(compiled.problem)
    return compiled
  }
}
