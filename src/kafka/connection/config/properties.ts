export interface Properties {
  /** The value of the first of these names that is set. */
  get: (...names: string[]) => string | undefined
  /** A relative path counts from the properties file. */
  pathOf: (path: string) => string
}
