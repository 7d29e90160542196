import zlib from 'node:zlib'
import { ATTRIBUTE } from '../../src/kafka/wire/batch-layout'
import { CODECS } from '../../src/kafka/wire/compression'

/** Those that this version of Node can write, the best last. */
export const WRITABLE_CODECS = 'zstdCompress' in zlib ? ['gzip', 'zstd'] : ['gzip']

export const codecOf = ({ attributes }) => CODECS[attributes & ATTRIBUTE.codec]

/** Of the topic's first partition. Leaves out `none`, which small batches and commit markers always have. */
export async function codecsOf(tools, topic) {
  const codecs = (await tools.batches({ topic, partition: 0 })).map(codecOf)
  return [...new Set(codecs)].filter((codec) => codec !== 'none')
}
