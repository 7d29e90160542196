// Real RocksDB, with its files damaged and searched.
import { createHash } from 'node:crypto'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { addon } from '../../src/store/addon'
import { DataDirectory } from '../../src/store/data-directory'
import { CHECKED_AT_OPEN_BYTES, RocksLocation } from '../../src/store/rocks-location'
import { withWriteChain } from '../../src/store/write-chain'
import { filesHolding, PAGE_BYTES, zeroPage } from '../support/store-files'
import { until } from '../support/until'

const DAY_MS = 86_400_000
/** A row's lengths and sequence number, in a table. */
const ROW_OVERHEAD_BYTES = 12

let root, directory
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'duewheel-store-'))
  directory = join(root, 'store')
})
afterEach(() => {
  jest.restoreAllMocks()
  rmSync(root, { recursive: true })
})

const open = (path = directory) => withWriteChain(new RocksLocation(path)).open()
/** Like a shard's, each write has the store's first key, so that no job's key names the start of a table. */
const write = (store, ...rows) =>
  store
    .batch()
    .add([{ key: 'A', value: Buffer.from('stamp') }, ...rows])
    .write()
const filesLike = (pattern) => readdirSync(directory).filter((name) => pattern.test(name))
/** Bytes that no compression hides. */
const noise = (seed, outputLength) => createHash('shake128', { outputLength }).update(String(seed)).digest()

/** Each write adds a row, and says how many there are, as a stamp does. Each opening turns the log into a table. */
async function fill({ openings = 1, writes, valueOf }) {
  for (let count = 0; count < openings * writes;) {
    const store = await open()
    do {
      const row = { key: `row ${++count}`, value: valueOf(count) }
      await write(store, row, { key: 'count', value: Buffer.from(String(count)) })
    } while (count % writes > 0)
    await store.close()
  }
}

/** What a shard would make of the store. */
async function verdictOn(path = directory) {
  const store = await open(path).catch((error) => error)
  if (store instanceof Error) return store.name
  const [[count = 0], { rows }] = [await store.getMany(['count']), await store.scan('row', 'rox', Infinity)]
  await store.close()
  return rows.length === Number(count) ? 'a true beginning' : `${rows.length} of ${count} rows`
}

async function verdictsWithEachPageZeroed(name) {
  const [copy, verdicts] = [join(root, 'copy'), new Set()]
  for (let page = 0; page * PAGE_BYTES < readFileSync(join(directory, name)).length; page++) {
    cpSync(directory, copy, { recursive: true })
    zeroPage(join(copy, name), page)
    verdicts.add(await verdictOn(copy))
    rmSync(copy, { recursive: true })
  }
  return [...verdicts].sort()
}

describe('a hole is noticed when the store opens:', () => {
  test.each([
    ['small writes', 200, 300],
    ['writes that span the blocks of the log', 3, 35_000],
  ])('any page of a write-ahead log of %s', async (_, writes, bytes) => {
    await fill({ writes, valueOf: (count) => noise(count, bytes) })
    // Damage near the end only loses the latest writes, which Kafka has.
    expect(await verdictsWithEachPageZeroed(filesLike(/\.log$/)[0])).toEqual(['DamagedStore', 'a true beginning'])
    expect(await verdictOn()).toBe('a true beginning')
  })

  test.each([
    ['noise', (count) => noise(count, 500)],
    ['text', (count) => Buffer.from(noise(count, 200).toString('hex') + ' '.repeat(2000))],
  ])('any page of a table of %s', async (_, valueOf) => {
    await fill({ openings: 2, writes: 80, valueOf })
    expect(await verdictsWithEachPageZeroed(filesLike(/\.sst$/)[0])).toEqual(['DamagedStore'])
  })

  test.each([
    ['missing', (path) => rmSync(path)],
    ['cut short', (path) => truncateSync(path, 20)],
  ])('a table that is %s', async (_, harm) => {
    await fill({ openings: 2, writes: 5, valueOf: (count) => noise(count, 100) })
    harm(join(directory, filesLike(/\.sst$/)[0]))
    expect(await verdictOn()).toBe('DamagedStore')
  })

  test('a table that the manifest has lost', async () => {
    await fill({ openings: 2, writes: 5, valueOf: (count) => noise(count, 100) })
    const manifest = join(directory, filesLike(/^MANIFEST/)[0])
    // Its last record has the only table.
    truncateSync(manifest, readFileSync(manifest).length - 10)
    expect(await verdictOn()).toBe('DamagedStore')
  })

  test('a store whose writes were not chained', async () => {
    const store = await new RocksLocation(directory).open()
    await write(store, { key: 'count', value: Buffer.from('0') })
    await store.close()
    expect(await verdictOn()).toBe('DamagedStore')
  })
})

test('the end of a large store is checked while it is in use, and before use once that has kept failing', async () => {
  const value = noise(0, 1024 * 1024)
  await fill({ writes: CHECKED_AT_OPEN_BYTES / value.length + 4, valueOf: () => value })
  const location = new RocksLocation(directory)
  const store = await location.open()
  await until(() => !existsSync(join(directory, 'CHECKING')))
  // This leaves a single table.
  await location.purgeIfOlderThan(0)
  await store.close()

  zeroPage(join(directory, filesLike(/\.sst$/)[0]), (CHECKED_AT_OPEN_BYTES + 3 * value.length) / PAGE_BYTES)
  for (let tries = 0; tries < 3; tries++) {
    const damaged = await open()
    await until(async () => (await damaged.scan('a', 'b', 1).catch((error) => error)).name === 'DamagedStore')
    await damaged.close()
  }
  expect(await verdictOn()).toBe('DamagedStore')
})

test('a scan skips no row of a block that the check has not come to yet', async () => {
  const value = noise(0, 1024 * 1024)
  await fill({ writes: CHECKED_AT_OPEN_BYTES / value.length + 4, valueOf: () => value })
  const keys = Array.from({ length: 300 }, (_, index) => `tail ${1000 + index}`)
  const location = new RocksLocation(directory)
  const store = await withWriteChain(location).open()
  await write(store, ...keys.map((key) => ({ key, value: noise(key, 500) })))
  await location.purgeIfOlderThan(0)
  await store.close()
  const table = join(directory, filesLike(/\.sst$/)[0])
  const bytes = readFileSync(table)
  // Only a block's end leaves room between two rows. With that end zeroed, RocksDB takes the block for empty.
  const gaps = keys.slice(100, 200).map((key, index) => ({
    from: bytes.indexOf(noise(keys[99 + index], 500)) + 500,
    to: bytes.indexOf(noise(key, 500)) - key.length - ROW_OVERHEAD_BYTES,
  }))
  const blockEnd = gaps.find(({ from, to }) => to > from)
  writeFileSync(table, bytes.fill(0, blockEnd.from, blockEnd.to))

  const damaged = await location.open()
  // Both begin at once, before the background check can have failed the store.
  const [beginning, whole] = await Promise.allSettled(
    [1000, Infinity].map((bytes) => damaged.scan('tail', 'tails', bytes)),
  )
  expect(beginning.value.rows.map(({ key }) => key)).toEqual(keys.slice(0, 2))
  expect(whole.reason ?? `${whole.value.rows.length} rows`).toMatchObject({ name: 'DamagedStore' })
  await damaged.close()
})

test('no write follows a failed one until the store is opened again', async () => {
  const store = await open()
  jest.spyOn(addon, 'batch_write').mockImplementationOnce((_, __, done) => done(new Error('No space left on device')))
  await expect(write(store)).rejects.toThrow('No space left')
  await expect(write(store)).rejects.toThrow('No space left')
  await store.close()
  await fill({ writes: 1, valueOf: () => noise(0, 1) })
})

describe('a purge', () => {
  const secret = (name) => ({ key: `job of ${name}`, value: noise(name, 64) })
  const deletion = (name) => ({ key: secret(name).key, value: null })
  const makeDue = () => utimesSync(join(directory, 'PURGED'), new Date(), new Date(Date.now() - DAY_MS - 1000))

  test('takes deleted rows out of the log and of every level of tables, when it is due', async () => {
    const location = new RocksLocation(directory)
    const names = ['lowest level', 'top level', 'log']
    const left = () => names.filter((name) => filesHolding(directory, secret(name).value).length > 0)
    let store = await withWriteChain(location).open()
    await write(store, secret('lowest level'), secret('kept'))
    await location.purgeIfOlderThan(0)
    await write(store, secret('top level'))
    await store.close()
    store = await withWriteChain(location).open()
    await write(store, secret('log'))
    await write(store, ...names.map(deletion))

    await location.purgeIfOlderThan(DAY_MS)
    expect(left()).toEqual(names)
    makeDue()
    await location.purgeIfOlderThan(DAY_MS)
    expect(left()).toEqual([])
    expect(names.flatMap((name) => filesHolding(directory, secret(name).key))).toEqual([])
    expect(await store.getMany([secret('kept').key])).toEqual([secret('kept').value])
    await store.close()
    await (await open()).close()
  })

  test('that RocksDB cannot finish has the store rebuilt', async () => {
    await fill({ openings: 2, writes: 80, valueOf: (count) => noise(count, 500) })
    const location = new RocksLocation(directory)
    const store = await location.open()
    zeroPage(join(directory, filesLike(/\.sst$/)[0]), 5)
    await location.purgeIfOlderThan(0)
    await expect(write(store)).rejects.toThrow('it could not be compacted')
    await store.close()
  })
})

test('stores that no shard will open are removed from a data directory', async () => {
  const data = await DataDirectory.open(directory)
  for (const name of ['shard-1', 'shard-1.discarded', 'shard-2', 'shard-notes']) {
    mkdirSync(join(directory, name))
    writeFileSync(join(directory, name, 'file'), '')
  }
  await data.removeLeftovers(2)
  await data.close()
  expect(filesLike(/./)).toEqual(['server', 'shard-1', 'shard-notes'])
})
