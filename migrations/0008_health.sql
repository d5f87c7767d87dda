-- What the control planes know of each other, and remember of Redis.

CREATE TABLE control_planes (
    id text PRIMARY KEY,
    host text NOT NULL,
    release text NOT NULL,
    -- The fingerprints of its secret, and then of its fallback.
    secrets text[] NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE VIEW live_control_planes AS SELECT * FROM control_planes WHERE seen_at > now() - interval '4 seconds';

-- The secrets with which anything here may be sealed: one, or two during a rotation.
CREATE TABLE sealing_secrets (fingerprint text PRIMARY KEY);

-- Tenants that Redis has had, so that one which it lacks is known to be lost.
CREATE TABLE published_tenants (tenant_id bigint PRIMARY KEY REFERENCES tenants ON DELETE CASCADE);

CREATE TABLE redis_primaries (
    run_id text PRIMARY KEY,
    address text NOT NULL,
    evicted_keys bigint NOT NULL
);

-- Times when a store lost data.
CREATE TABLE incidents (
    minute timestamptz NOT NULL DEFAULT date_trunc('minute', now()),
    kind text NOT NULL CHECK (kind IN ('emptied', 'evicted', 'replaced', 'restored')),
    -- A tenant's slug if it was emptied, and else the server.
    subject text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    amount bigint NOT NULL,
    PRIMARY KEY (minute, kind, subject)
);
