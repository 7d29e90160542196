// These packages ship no types.

declare module 'lz4js' {
  /** Returns where the output ends. */
  export function decompressBlock(
    input: Buffer,
    output: Buffer,
    start: number,
    length: number,
    outputStart: number,
  ): number
}

declare module 'snappyjs' {
  export function uncompress(block: Buffer): Buffer
}
