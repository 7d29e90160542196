const { projects } = require('../jest.config')

module.exports = {
  ...projects.find(({ displayName }) => displayName === 'broker'),
  displayName: 'ecosystem',
  testMatch: ['<rootDir>/test/ecosystem/**/*.test.ts'],
  globalSetup: '<rootDir>/test/ecosystem/set-up.ts',
  testTimeout: 240_000,
  maxWorkers: 2,
}
