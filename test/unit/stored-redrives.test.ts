import { readRedrive } from '../../src/namespace/config-records'

test.each([
  ['{"filter":{"type":"t"}', { type: 't' }],
  ['{"filter":{"pattern":" "},"fullFilter":{"job_id":"a"}', { job_id: 'a' }],
  ['{"filter":{"pattern":" "},"fullFilter":{"skip_superseded":true}', { skip_superseded: true }],
])('a redrive that release 2 stored keeps its filter, and gets no default: %s', (start, filter) => {
  expect(readRedrive(`${start},"spreadMs":0,"createdAt":1}`).filter).toEqual(filter)
})
