/** A seeded source of chance (xorshift32): the same seed gives the same choices. */
export class Random {
  constructor(seed) {
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1
    for (let warmUp = 0; warmUp < 8; warmUp++) this.next()
  }

  next() {
    this.state ^= this.state << 13
    this.state ^= this.state >>> 17
    this.state ^= this.state << 5
    return (this.state >>> 0) / 2 ** 32
  }

  chance(probability) {
    return this.next() < probability
  }

  between(min, max) {
    return min + Math.floor(this.next() * (max - min + 1))
  }

  pick(items) {
    return items[this.between(0, items.length - 1)]
  }
}
