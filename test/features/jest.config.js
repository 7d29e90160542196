const { projects } = require('../jest.config')

// Each feature in depth, on a real broker. `npm test` has time only for the main paths, which are in test/system/.
module.exports = {
  ...projects.find(({ displayName }) => displayName === 'broker'),
  displayName: 'features',
  testMatch: ['<rootDir>/test/features/*.test.ts'],
  testTimeout: 120_000,
  maxWorkers: 3,
}
