import type { Reshard } from '../../../model/reshard'
import type { Layout } from '../environment'
import type { ServerEnvironment } from '../server-environment'
import { MisplacedCommandFinder, type MisplacedPeers } from './finder'

/** What is misplaced depends on the number of shards, so a server makes a new finder at each cut-over. */
export function layoutsFor(
  environment: Omit<ServerEnvironment, 'shardCount'>,
  config: { readonly shardCount: number; readonly reshard: Reshard | null },
  peers: MisplacedPeers,
): () => Layout {
  let layout: Layout | undefined
  return () => {
    const { shardCount } = config
    if (layout?.shardCount !== shardCount) {
      // A reshard that has been called off may have grown the topic a moment before.
      const expectedPartitionCount = (): number => config.reshard?.to ?? shardCount
      const misplaced = new MisplacedCommandFinder({ ...environment, shardCount }, peers, expectedPartitionCount)
      layout = { shardCount, misplaced }
    }
    return layout
  }
}
