import { cpSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { cached, conda, debian, run } from '../ecosystem/install'
import { Child } from '../support/child'

const ROOT = join(__dirname, '../..')
const DOCKERFILE = join(ROOT, 'docker/Dockerfile')

/** The files of a stand-in for Docker Hub's node image: that release of Debian, that Node, and the user "node". */
function standInBase(nodeVersion, debianRelease) {
  const node = dirname(dirname(conda('node', `nodejs=${nodeVersion}`)))
  return cached('image-base', [nodeVersion, debianRelease], (root) => {
    run(debian('debootstrap', '/usr/sbin/debootstrap'), ['--variant=minbase', debianRelease, root])
    rmSync(join(root, 'var/cache/apt'), { recursive: true })
    cpSync(node, join(root, 'opt/node'), { recursive: true, verbatimSymlinks: true })
    for (const name of ['node', 'npm']) symlinkSync(`/opt/node/bin/${name}`, join(root, 'usr/local/bin', name))
    run('chroot', [root, 'useradd', '--uid=1000', '--create-home', 'node'])
  })
}

/** The image of docker/Dockerfile, built and run by buildah in a chroot. That needs root, and no engine or registry. */
export class Image {
  /** Everything that buildah stores goes in `directory`. */
  constructor(directory) {
    this.storage = ['--storage-driver=vfs', `--root=${directory}/storage`, `--runroot=${directory}/run`]
  }

  async build() {
    if (process.getuid() !== 0) throw new Error('building the image in a chroot needs root')
    const bases = [...readFileSync(DOCKERFILE, 'utf8').matchAll(/^FROM (node:(\d+)-([a-z]+)\S*)/gm)]
    for (const [, name, nodeVersion, debianRelease] of bases) {
      const container = await this.#output('from', 'scratch')
      await this.#output('add', container, standInBase(nodeVersion, debianRelease), '/')
      // Conda's Node would look for OpenSSL's settings where it was first installed.
      const variables = ['OPENSSL_CONF=/opt/node/ssl/openssl.cnf', 'npm_config_prefer_offline=true']
      await this.#output('config', ...variables.map((variable) => `--env=${variable}`), container)
      if (process.env.NODE_EXTRA_CA_CERTS) {
        // npm in the build must trust whatever this machine's npm does.
        await this.#output('copy', container, process.env.NODE_EXTRA_CA_CERTS, '/etc/extra-ca.pem')
        await this.#output('config', '--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem', container)
      }
      await this.#output('commit', '--rm', container, name)
    }
    const npmCache = (await new Child('npm', ['config', 'get', 'cache']).output()).trim()
    const options = ['--pull-never', `--volume=${npmCache}:/root/.npm`, `--ignorefile=${DOCKERFILE}.dockerignore`]
    // Buildah's limit of 1,024 open files is too low for npm.
    await this.#output('build', '--ulimit=nofile=4096:4096', ...options, `--file=${DOCKERFILE}`, '--tag=duewheel', ROOT)
    this.config = JSON.parse(await this.#output('inspect', '--type=image', 'duewheel')).OCIv1.config
    this.container = await this.#output('from', '--pull-never', 'duewheel')
  }

  /** Starts the entry point, as an engine would. It shares this machine's network and process ids. */
  start(args, ...options) {
    return this.#buildah('run', ...options, this.container, '--', ...this.config.Entrypoint, ...args)
  }

  #buildah(...args) {
    const env = { BUILDAH_ISOLATION: 'chroot' }
    return new Child(debian('buildah', '/usr/bin/buildah'), [...this.storage, ...args], { env })
  }

  async #output(...args) {
    return (await this.#buildah(...args).output()).trim()
  }
}
