import type { JSX } from 'preact'
import { BACKUP_AGE_MAX_MS, type ClusterView, type StatusView } from '../../model/overview'
import { Findings, isAboutCluster } from '../parts/findings'
import { Badge, Count, duration, NOTHING, Time } from '../parts/format'
import { Card, type Column, Facts, Heading, Loaded, Table } from '../parts/layout'
import { PauseNamespace } from '../parts/namespace-pause'
import { Reshard } from '../parts/reshard'
import { type Live, useLive } from '../state/live'

type Shard = ClusterView['shards'][number]

type ServerRow = ClusterView['servers'][number] & { left_at?: string }

const addressOf = (url: string): JSX.Element => <code class="id">{url.replace(/^https?:\/\//, '')}</code>

function Restoring({ share }: { share: number | null }): JSX.Element {
  if (share === null) return <Badge text="starting" tone="warn" />
  return (
    <span class="whole">
      <progress aria-label="Restored" value={share} /> {Math.floor(share * 100)}%
    </span>
  )
}

function LastBackup({ backup }: { backup: ClusterView['last_backup'] }): JSX.Element {
  if (!backup) {
    return (
      <>
        None is known. <code>duewheel backup DIR --follow</code> takes one, and keeps it up to date.
      </>
    )
  }
  const isFollowing = backup.followed && Date.now() - Date.parse(backup.at) <= BACKUP_AGE_MAX_MS
  return (
    <>
      <Time at={backup.at} />{' '}
      <Badge text={isFollowing ? 'following' : 'not following'} tone={isFollowing ? 'good' : 'warn'} />
    </>
  )
}

const SHARD_COLUMNS: Column<Shard>[] = [
  { name: 'Shard', cell: ({ shard }) => shard },
  {
    name: 'State',
    cell: ({ serving, owner, restored }) =>
      serving ? (
        <Badge text="serving" tone="good" />
      ) : restored !== null ? (
        <Restoring share={restored} />
      ) : (
        <Badge text={owner ? 'not serving' : 'no owner'} tone="bad" />
      ),
  },
  { name: 'Owner', cell: ({ owner }) => (owner ? addressOf(owner) : NOTHING) },
  {
    name: 'Standbys',
    cell: ({ standbys }) =>
      standbys.length === 0 ? (
        <span class="faint">none</span>
      ) : (
        standbys.map(({ url, warm, restored }) => (
          <div>
            {addressOf(url)} {warm ? <Badge text="warm" tone="good" /> : <Restoring share={restored} />}
          </div>
        ))
      ),
  },
  { name: 'Watermark', cell: ({ watermark }) => <Time at={watermark} /> },
  {
    name: 'Command lag',
    isNumber: true,
    cell: ({ command_lag }) => (command_lag === null ? NOTHING : <Count value={command_lag} />),
  },
]

function serverColumns(shards: Shard[]): Column<ServerRow>[] {
  return [
    { name: 'Server', cell: ({ url }) => addressOf(url) },
    {
      name: 'State',
      cell: ({ reachable, left_at }) => (
        <>
          <Badge text={reachable ? 'up' : left_at ? 'gone' : 'not answering'} tone={reachable ? 'good' : 'bad'} />{' '}
          {left_at && <Time at={left_at} />}
        </>
      ),
    },
    { name: 'Zone', cell: ({ zone }) => <span class="text">{zone ?? NOTHING}</span> },
    { name: 'Version', cell: ({ version }) => version ?? NOTHING },
    {
      name: "Clock against Kafka's",
      cell: ({ clock_skew_ms: ms }) =>
        ms === null ? NOTHING : ms === 0 ? 'in time' : `${duration(Math.abs(ms))} ${ms > 0 ? 'ahead' : 'behind'}`,
    },
    { name: 'Owns', isNumber: true, cell: ({ url }) => shards.filter(({ owner }) => owner === url).length },
    {
      name: 'Stands by for',
      isNumber: true,
      cell: ({ url }) => shards.flatMap(({ standbys }) => standbys).filter((standby) => standby.url === url).length,
    },
  ]
}

export function Cluster({ status }: { status: Live<StatusView> }): JSX.Element {
  const live = useLive<ClusterView>('cluster')
  return (
    <>
      <Heading title="Cluster" aside={<PauseNamespace />} />
      <Findings findings={status.data?.findings.filter(isAboutCluster) ?? []} />
      <Loaded live={live}>
        {({ namespace, format, encoding, watermark, last_backup, servers, departed, shards }) => (
          <div class="stack">
            <Card title="Namespace">
              <Facts
                facts={[
                  ['Name', `${namespace}, in ${encoding === 'json' ? 'JSON' : 'Avro'}`],
                  ['Format', String(format)],
                  ['Last backup', <LastBackup backup={last_backup} />],
                  [
                    'Watermark',
                    watermark ? (
                      <>
                        All that was due before <Time at={watermark} bare /> has been dispatched, unless it is paused,
                        paced or waiting for something else.
                      </>
                    ) : (
                      'Not known while a shard is not serving.'
                    ),
                  ],
                ]}
              />
            </Card>
            <Reshard />
            <Card title="Servers">
              <Table
                columns={serverColumns(shards)}
                rows={[
                  ...servers,
                  ...departed.map((gone) => ({
                    ...gone,
                    reachable: false,
                    version: null,
                    zone: null,
                    clock_skew_ms: null,
                  })),
                ]}
                keyOf={({ url }) => url}
              />
            </Card>
            <Card title="Shards">
              <Table columns={SHARD_COLUMNS} rows={shards} keyOf={({ shard }) => shard} />
            </Card>
          </div>
        )}
      </Loaded>
    </>
  )
}
