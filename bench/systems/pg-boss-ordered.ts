import { pgBoss } from './pg-boss'

// A batch has at most one job of a key. These are small enough to be full, so that no poller waits between two.
export default pgBoss({ policy: 'key_strict_fifo', batchSize: 200 })
