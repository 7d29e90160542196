import { rmSync } from 'node:fs'

export default async () => {
  await globalThis.testKafka.kill()
  rmSync(process.env.TEST_DIRECTORY, { recursive: true, force: true })
}
