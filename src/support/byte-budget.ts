/** A number of bytes of memory that several users share. */
export class ByteBudget {
  private usedBytes = 0
  private waiters: (() => void)[] = []

  constructor(private readonly bytesMax: number) {}

  get freeBytes(): number {
    return this.bytesMax - this.usedBytes
  }

  /** Takes the bytes if at least `spareBytes` are free afterwards. */
  tryTake(bytes: number, spareBytes = 0): boolean {
    if (bytes + spareBytes > this.freeBytes) return false
    this.take(bytes)
    return true
  }

  /** Takes the bytes even if that exceeds the budget. Use this for memory that is already allocated. */
  take(bytes: number): void {
    this.usedBytes += bytes
  }

  giveBack(bytes: number): void {
    this.usedBytes -= bytes
    if (this.waiters.length > 0) for (const wake of this.waiters.splice(0)) wake()
  }

  /** Resolves when some bytes have been given back, which may not be enough. */
  nextRelease(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve))
  }
}
