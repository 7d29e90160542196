import fc from 'fast-check'
import { findCycles } from '../../src/model/cycles'

test('every cycle that is found is one, and without them no cycle is left', () => {
  const graphs = fc.array(fc.uniqueArray(fc.nat(7).map(String), { maxLength: 3 }), { maxLength: 8 })
  fc.assert(
    fc.property(graphs, (graph) => {
      const jobs = graph.map((after, index) => ({ jobId: String(index), after }))
      const cycles = findCycles(jobs)
      for (const cycle of cycles) {
        for (const [index, jobId] of cycle.entries()) expect(graph[jobId]).toContain(cycle[(index + 1) % cycle.length])
      }
      let left = jobs.filter(({ jobId }) => !cycles.flat().includes(jobId))
      for (let round = 0; round < jobs.length; round++) {
        left = left.filter(({ after }) => left.some(({ jobId }) => after.includes(jobId)))
      }
      expect(left).toEqual([])
    }),
  )
})

test('a chain can be longer than the call stack is deep', () => {
  const length = 50_000
  const ring = Array.from({ length }, (_, index) => ({ jobId: `${index}`, after: [`${(index + 1) % length}`] }))
  expect([findCycles(ring)[0].length, findCycles(ring.slice(1))]).toEqual([length, []])
})
