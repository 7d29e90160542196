let mockFamilies
jest.mock('node:os', () => ({ networkInterfaces: () => ({ eth0: mockFamilies.map((family) => ({ family })) }) }))

const { addressOf } = require('../../src/access/listening')

test.each([
  ['::', undefined, ['IPv4', 'IPv6'], '::'],
  ['::', undefined, ['IPv4'], '0.0.0.0'],
  ['0.0.0.0', undefined, ['IPv4', 'IPv6'], '0.0.0.0'],
  ['0.0.0.0', '2001:db8::5', ['IPv6'], '::'],
  ['::1', undefined, ['IPv4'], '::1'],
])('the host %s, advertising %s on a machine with %j, binds %s', (host, advertise, families, bound) => {
  mockFamilies = families
  expect(addressOf({ host, advertise, port: 7420 })).toEqual({ host: bound, port: 7420 })
})
