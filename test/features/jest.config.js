const { projects } = require('../jest.config')

const project = (name) => projects.find(({ displayName }) => displayName === name)

// What `npm test` has no time for. The real-broker tests mostly wait, and the others use that time.
module.exports = {
  rootDir: '../..',
  testTimeout: 120_000,
  maxWorkers: 3,
  projects: [
    { ...project('broker'), displayName: 'features', testMatch: ['<rootDir>/test/features/*.test.ts'] },
    {
      ...project('unit'),
      displayName: 'slow',
      testMatch: ['<rootDir>/test/*/*.slow.test.ts'],
      testPathIgnorePatterns: [],
    },
  ],
}
