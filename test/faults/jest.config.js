const { projects } = require('../jest.config')

// Tests on real brokers that take too long for `npm test`.
module.exports = {
  ...projects.find(({ displayName }) => displayName === 'broker'),
  displayName: 'faults',
  testMatch: ['<rootDir>/test/faults/*.test.ts'],
  testTimeout: 240_000,
  maxWorkers: 2,
}
