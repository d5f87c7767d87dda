-- What limiters report.

-- The last batch of each kind that was stored from each start of a limiter.
CREATE TABLE limiter_batches (
    limiter text NOT NULL,
    kind text NOT NULL,
    sequence bigint NOT NULL,
    -- By tenant id, how many decisions have been stored or found to be dropped.
    totals jsonb NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (limiter, kind)
);

-- Decisions that never arrived.
CREATE TABLE drops (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    kind text NOT NULL,
    at timestamptz NOT NULL,
    dropped bigint NOT NULL,
    PRIMARY KEY (tenant_id, kind, at)
);

-- When limiters have had traffic, so that no log counts it again. Each bit of `minutes` is one, the lowest first.
CREATE TABLE live_minutes (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    hour timestamptz NOT NULL,
    minutes bigint NOT NULL,
    PRIMARY KEY (tenant_id, hour)
);

-- The endpoints without a pattern that have counts of their own. Capped, so scanners cannot add more.
-- One may be here twice: a unique key would keep all tenants' counts waiting for an import that has added it.
CREATE TABLE routes (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    route text COLLATE "C" NOT NULL,
    admitted_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON routes (tenant_id, route);

-- Counts by the minute as they arrive, until they are rolled up. An empty rule counts each request once.
-- The two tables of counts are written too often to check a foreign key; deleting a tenant clears them.
CREATE TABLE new_counts (
    tenant_id bigint NOT NULL,
    at timestamptz NOT NULL,
    rule text COLLATE "C" NOT NULL,
    layer text COLLATE "C" NOT NULL,
    route text COLLATE "C" NOT NULL,
    tier text COLLATE "C" NOT NULL,
    allowed bigint NOT NULL,
    limited bigint NOT NULL,
    blocked bigint NOT NULL,
    challenged bigint NOT NULL,
    unavailable bigint NOT NULL,
    shadow_refused bigint NOT NULL,
    proxied bigint NOT NULL
);
CREATE INDEX ON new_counts (tenant_id);

-- The same by minute, hour and day (`grain`, in seconds), and summed in every way that a chart can ask
-- for. `shape` adds 1 if the row is for one rule, 2 if for one route, and 4 if for one tier.
CREATE TABLE counts (
    grain integer NOT NULL,
    shape integer NOT NULL,
    LIKE new_counts,
    PRIMARY KEY (tenant_id, grain, shape, at, rule, layer, route, tier)
);

-- The most refused callers of each minute, hour and day. An empty rule means blocked.
CREATE TABLE refusals (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    grain integer NOT NULL,
    at timestamptz NOT NULL,
    subject text COLLATE "C" NOT NULL,
    rule text COLLATE "C" NOT NULL,
    tier text COLLATE "C" NOT NULL,
    route text COLLATE "C" NOT NULL,
    refused bigint NOT NULL,
    PRIMARY KEY (tenant_id, grain, at, subject, rule)
);
CREATE INDEX ON refusals (tenant_id, subject);

-- Whole clients' requests. All that a row holds fall in the ten minutes from `slot`.
CREATE TABLE samples (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    slot timestamptz NOT NULL,
    -- One client in 2^level is kept.
    level smallint NOT NULL,
    requests integer NOT NULL,
    -- False while the row is as a limiter sent it.
    merged boolean NOT NULL DEFAULT false,
    data bytea NOT NULL
);
ALTER TABLE samples ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE INDEX ON samples (tenant_id, slot);
CREATE INDEX ON samples (slot) WHERE NOT merged;
