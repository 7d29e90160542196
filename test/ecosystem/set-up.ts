import startKafka from '../support/start-kafka'
import { installed } from './install'

export default async () => {
  for (const install of Object.values(installed)) install()
  await startKafka()
}
