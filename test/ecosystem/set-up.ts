import startKafka from '../support/start-kafka'
import { installEcosystem } from './install'

export default async () => {
  installEcosystem()
  await startKafka()
}
