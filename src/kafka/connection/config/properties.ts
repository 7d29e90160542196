export interface Properties {
  /** The value of the first of these names that is set. */
  get: (...names: string[]) => string | undefined
  /** Resolves a relative path against the properties file's directory. */
  pathOf: (path: string) => string
}
