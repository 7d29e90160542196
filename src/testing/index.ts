export { TestScheduler, type TestSchedulerOptions } from './test-scheduler'
