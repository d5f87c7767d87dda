-- Alerts, and the webhooks that tell of them.

CREATE TABLE alerts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    kind text NOT NULL,
    subject text COLLATE "C" NOT NULL,
    state text NOT NULL GENERATED ALWAYS AS (CASE WHEN resolved_at IS NULL THEN 'open' ELSE 'resolved' END) STORED,
    title text NOT NULL,
    summary text NOT NULL,
    unit text,
    usual double precision,
    worst double precision,
    latest double precision,
    -- The last figure that the timeline mentions.
    noted double precision,
    -- It has switched its login's challenge on.
    challenging boolean NOT NULL DEFAULT false,
    opened_at timestamptz NOT NULL,
    -- When its signal was last not normal.
    raised_at timestamptz NOT NULL,
    resolved_at timestamptz,
    acknowledged_by text,
    accepted boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX ON alerts (tenant_id, kind, subject) WHERE resolved_at IS NULL;
CREATE INDEX ON alerts (tenant_id, kind, subject, resolved_at);
CREATE INDEX ON alerts (tenant_id, id);

CREATE TABLE alert_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id bigint NOT NULL REFERENCES alerts ON DELETE CASCADE,
    at timestamptz NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    actor text
);
CREATE INDEX ON alert_events (alert_id);

-- When each tenant's traffic was last judged, so that control planes share that work.
CREATE TABLE alert_rounds (
    tenant_id bigint PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE webhooks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    origin text NOT NULL,
    -- The URL and the signing key.
    sealed bytea NOT NULL,
    format text NOT NULL,
    kinds text[] NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    updated_by text NOT NULL,
    UNIQUE (tenant_id, name)
);

CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    webhook_id bigint NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    message_id text NOT NULL DEFAULT 'msg_' || replace(gen_random_uuid()::text, '-', ''),
    event text NOT NULL,
    alert_id bigint REFERENCES alerts ON DELETE CASCADE,
    body text NOT NULL,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'failed')),
    attempts integer NOT NULL DEFAULT 0,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_attempt_at timestamptz,
    next_attempt_at timestamptz
);
CREATE INDEX ON deliveries (webhook_id, id);
CREATE INDEX ON deliveries (alert_id);
CREATE INDEX ON deliveries (next_attempt_at) WHERE state = 'pending';
