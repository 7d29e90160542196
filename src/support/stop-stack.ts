type Stop = () => Promise<void> | void

/** What has been started, to be stopped in the opposite order. */
export class StopStack {
  private readonly stops: Stop[] = []
  private stopping: Promise<void> | undefined

  push(...stops: Stop[]): void {
    this.stops.push(...stops)
  }

  /** If one stop throws, the others still run, and then the first error is thrown. A second call waits for the first. */
  readonly stopAll = (): Promise<void> => (this.stopping ??= this.stopInReverse())

  private async stopInReverse(): Promise<void> {
    const errors: unknown[] = []
    for (const stop of this.stops.toReversed()) {
      try {
        await stop()
      } catch (error) {
        errors.push(error)
      }
    }
    if (errors.length > 0) throw errors[0]
  }
}
