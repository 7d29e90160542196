import { TimeWheel } from '../../../../support/time-wheel'

/**
 * The time wheel of all lanes that have the same lead. Its time runs ahead of the clock, so it fires rows early.
 *
 * It moves in jumps of half the lead. With a lead of 1 s, the rows that are due from 09:00:01.000 to 09:00:01.499 all
 * fire at 09:00:00.500. So each row has at least half the lead to reach its worker, and a shard commits only twice a
 * second, however many rows it has. With no lead, the wheel follows the clock.
 */
export class Horizon<Value> {
  readonly wheel: TimeWheel<Value>
  private readonly jumpMs: number

  constructor(
    readonly leadMs: number,
    now: number,
  ) {
    this.jumpMs = Math.ceil(leadMs / 2)
    this.wheel = new TimeWheel(this.wheelTimeAt(now))
  }

  /** On the clock. Nothing fires before this. */
  get nextWakeAt(): number {
    return this.clockTimeFor(this.wheel.nextWakeAt)
  }

  /** When a row with that time fires. */
  clockTimeFor(fireAt: number): number {
    return this.leadMs === 0 ? fireAt : (Math.floor(fireAt / this.jumpMs) - 1) * this.jumpMs
  }

  advance(now: number, fire: (value: Value) => void): void {
    this.wheel.advance(this.wheelTimeAt(now), fire)
  }

  private wheelTimeAt(now: number): number {
    return this.leadMs === 0 ? now : (Math.floor(now / this.jumpMs) + 2) * this.jumpMs - 1
  }
}
