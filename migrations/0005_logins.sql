-- Logins. Accounts, their failures and their locks are in Redis alone.

-- By the second, minute, hour and day (`grain`, in seconds).
CREATE TABLE login_counts (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    login text COLLATE "C" NOT NULL,
    grain integer NOT NULL,
    at timestamptz NOT NULL,
    attempts bigint NOT NULL,
    challenged bigint NOT NULL,
    solved bigint NOT NULL,
    locked bigint NOT NULL,
    blocked bigint NOT NULL,
    failures bigint NOT NULL,
    successes bigint NOT NULL,
    PRIMARY KEY (tenant_id, grain, login, at)
);
CREATE INDEX ON login_counts (grain, at);

-- While a login has a row here, every attempt from an unfamiliar address is challenged.
CREATE TABLE login_challenges (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    login text COLLATE "C" NOT NULL,
    cause text NOT NULL CHECK (cause IN ('spike', 'manual')),
    since timestamptz NOT NULL DEFAULT now(),
    started_by text NOT NULL,
    expires_at timestamptz,
    PRIMARY KEY (tenant_id, login, cause)
);
