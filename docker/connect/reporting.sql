-- The table that the status sinks fill, and views for reports. It can be run again.

-- The servers' events. Times are in UTC.
create table if not exists duewheel_events (
  event text,
  job_id text,
  event_id text primary key,
  type text,
  status text,
  at timestamp,
  scheduled_time timestamp,
  attempt integer,
  next_run_at timestamp,
  owner text,
  started_at timestamp,
  duration_ms bigint,
  error text,
  code text,
  result text,
  command_id text,
  kafka_offset bigint
);
alter table duewheel_events add column if not exists actor text, add column if not exists result_dropped boolean;

-- Offsets alone do not order a job's events, since they begin again after a reshard or a restore.
create index if not exists duewheel_events_in_order on duewheel_events (job_id, at desc, kafka_offset desc);

create or replace view duewheel_latest_status as
select distinct on (job_id) job_id, type, status, event, at, next_run_at, error
from duewheel_events
where event not in ('command.rejected', 'job.unchanged')
order by job_id, at desc, kafka_offset desc;

create or replace view duewheel_success_rate as
select
  type,
  count(*) filter (where event = 'run.succeeded') as succeeded,
  count(*) filter (where event = 'run.failed') as failed,
  round(avg((event = 'run.succeeded')::int), 4) as success_rate
from duewheel_events
where event in ('run.succeeded', 'run.failed')
group by type;

-- From each run's scheduled time to its first dispatch.
create or replace view duewheel_lateness as
select
  type,
  count(*) as runs,
  percentile_disc(0.5) within group (order by late_ms) as p50_ms,
  percentile_disc(0.99) within group (order by late_ms) as p99_ms,
  max(late_ms) as max_ms
from (
  select type, (extract(epoch from min(at) - scheduled_time) * 1000)::bigint as late_ms
  from duewheel_events
  where event = 'run.queued'
  group by type, job_id, scheduled_time
) as runs
group by type;

-- Of the attempts that succeeded.
create or replace view duewheel_duration as
select
  type,
  count(*) as runs,
  percentile_disc(0.5) within group (order by duration_ms) as p50_ms,
  percentile_disc(0.99) within group (order by duration_ms) as p99_ms,
  max(duration_ms) as max_ms
from duewheel_events
where event = 'run.succeeded' and duration_ms is not null
group by type;
