// The package ships no types.
declare module 'node-gyp-build' {
  export function path(packageDirectory: string): string
}
