import { readRecord } from '../compatibility/surface/record'
import { isInManual } from '../compatibility/surface/shown'
import { surface } from '../compatibility/surface/surface'

test('all that the manual shows has been recorded, with "npm run surface"', async () => {
  const promised = new Set(readRecord())
  expect([...(await surface(isInManual))].filter((fact) => !promised.has(fact))).toEqual([])
})
