import type { Names } from '../protocol/names'

type Operation = 'Read' | 'Write' | 'Describe' | 'Create' | 'Delete' | 'Alter' | 'DescribeConfigs' | 'AlterConfigs'

/** Spelled as `kafka-acls.sh` and Terraform spell it. */
export interface Acl {
  resource: 'topic' | 'group' | 'transactional-id'
  name: string
  pattern: 'literal' | 'prefixed'
  operations: Operation[]
}

/** The minimum ACLs for each role. Read and Write imply Describe. */
export function leastAcls(
  names: Names,
  createsTopics: boolean,
): Record<'server' | 'worker' | 'client' | 'backup' | 'restore' | 'admin', Acl[]> {
  const on = (resource: Acl['resource'], name: string, ...operations: Operation[]): Acl => ({
    resource,
    name,
    pattern: name.endsWith('.') ? 'prefixed' : 'literal',
    operations,
  })
  const [everything, runs] = [`${names.namespace}.`, names.run('')]
  return {
    server: [
      on('topic', names.config, 'Read', 'Write'),
      on('topic', names.jobs, 'Read', 'Write'),
      on('topic', names.status, 'Read', 'Write'),
      on('topic', names.state, 'Read', 'Write'),
      on('topic', names.inbox, 'Read', 'Write'),
      on('topic', names.dead, 'Write'),
      on('topic', names.rejected, 'Read', 'Write'),
      on('topic', names.audit, 'Read', 'Write'),
      on('topic', names.control, 'Read', 'Write'),
      on('topic', names.permits, 'Read', 'Write'),
      on('topic', runs, 'Read', 'Write', ...(createsTopics ? (['Delete'] as const) : [])),
      on('topic', everything, 'DescribeConfigs', ...(createsTopics ? (['Create', 'Alter'] as const) : [])),
      on('group', names.serverGroup, 'Read'),
      on('group', names.backupGroup, 'Describe'),
      on('group', names.workerGroup(''), 'Read'),
      on('transactional-id', names.transactionalId(''), 'Write'),
    ],
    worker: [
      on('topic', names.config, 'Read'),
      on('topic', runs, 'Read'),
      on('topic', names.control, 'Read'),
      on('topic', names.permits, 'Read', 'Write'),
      on('topic', names.status, 'Write'),
      on('group', names.workerGroup(''), 'Read'),
    ],
    client: [
      on('topic', names.config, 'Read'),
      on('topic', names.jobs, 'Write'),
      on('topic', names.status, 'Read'),
      on('topic', names.rejected, 'Read'),
      on('group', names.serverGroup, 'Describe'),
    ],
    backup: [
      ...[names.config, names.jobs, names.status, names.inbox].map((topic) => on('topic', topic, 'Read')),
      on('topic', names.state, 'Read', 'DescribeConfigs'),
      on('group', names.backupGroup, 'Read'),
    ],
    restore: [
      ...[names.config, names.state, names.inbox].map((topic) => on('topic', topic, 'Read', 'Write')),
      on('topic', names.audit, 'Write'),
      on('topic', everything, 'Describe', 'DescribeConfigs', ...(createsTopics ? (['Create'] as const) : [])),
      on('group', names.serverGroup, 'Describe'),
      on('transactional-id', names.transactionalId(''), 'Write'),
    ],
    admin: [on('topic', names.config, 'Read'), on('topic', everything, 'Create', 'Alter', 'AlterConfigs')],
  }
}
