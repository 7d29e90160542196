// Tests load dist/, which is what users get, and which a worker's thread needs in any case.
const shared = { rootDir: `${__dirname}/..`, transform: {}, setupFilesAfterEnv: ['<rootDir>/test/support/seed.js'] }

module.exports = {
  rootDir: '..',
  testTimeout: 90_000,
  // The real-broker tests mostly wait, so they share two cores well.
  maxWorkers: 2,
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/test/{unit,simulation,releases}/*.test.js'] },
    {
      ...shared,
      displayName: 'broker',
      testMatch: ['<rootDir>/test/{kafka,system}/*.test.js'],
      testEnvironment: '<rootDir>/test/support/environment.js',
      moduleNameMapper: { '^kafkajs$': '<rootDir>/test/support/kafkajs.js' },
      globalSetup: '<rootDir>/test/support/start-kafka.js',
      globalTeardown: '<rootDir>/test/support/stop-kafka.js',
    },
  ],
}
