-- Demand, imported logs and tuning reports.

-- The days whose traffic has been distilled into peaks.
CREATE TABLE peak_days (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    day date NOT NULL,
    -- One client in 2^level was sampled, and one in 2^kept_level has peaks.
    level smallint NOT NULL,
    kept_level smallint NOT NULL,
    -- From how many samples and under which version, to tell when it must be done again.
    samples bigint NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (tenant_id, day)
);

-- The most that each caller asked of each rule in one window. An empty tier stands for all, and an
-- empty subject for a counter that callers share. An empty rule means that the caller came with an
-- override or on an allowlist.
CREATE TABLE peaks (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    day date NOT NULL,
    rule text COLLATE "C" NOT NULL,
    tier text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    -- The rule's window and key. A peak says nothing about a rule that counts otherwise.
    counted_as text COLLATE "C" NOT NULL,
    peak bigint NOT NULL,
    total bigint NOT NULL,
    allowed bigint NOT NULL,
    PRIMARY KEY (tenant_id, day, rule, tier, subject, counted_as)
);
CREATE INDEX ON peaks (tenant_id, subject);

-- How many of a day's peaks came how close to their limits: `bin` 0 is up to a tenth, and 10 is over it.
CREATE TABLE closeness (
    tenant_id bigint NOT NULL,
    day date NOT NULL,
    rule text COLLATE "C" NOT NULL,
    tier text COLLATE "C" NOT NULL,
    bin smallint NOT NULL,
    callers bigint NOT NULL,
    PRIMARY KEY (tenant_id, day, rule, tier, bin),
    FOREIGN KEY (tenant_id, day) REFERENCES peak_days ON DELETE CASCADE
);

CREATE TABLE imports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    -- The log's fingerprints.
    lines bigint[] NOT NULL,
    hashes bytea[] NOT NULL,
    -- The stretches of time to which it added requests.
    covers jsonb NOT NULL,
    -- Without the skipped lines' text, which may name people.
    outcome jsonb NOT NULL
);
CREATE INDEX ON imports (tenant_id, id);

CREATE TABLE prices (
    tenant_id bigint PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    per_request double precision NOT NULL,
    currency text NOT NULL
);

CREATE TABLE reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    title text NOT NULL,
    -- Set on the one that is made when a quarter ends, and on no other.
    quarter text,
    first_day date NOT NULL,
    last_day date NOT NULL,
    -- Each caller in it is the id of a row of `subjects`.
    findings jsonb NOT NULL,
    proposed bigint NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    draft bigint REFERENCES drafts ON DELETE SET NULL,
    signed_off_by text,
    signed_off_at timestamptz,
    sign_off_comment text,
    UNIQUE (tenant_id, quarter)
);
CREATE INDEX ON reports (draft) WHERE draft IS NOT NULL;
CREATE TRIGGER frozen BEFORE UPDATE OF title, quarter, first_day, last_day, findings, proposed ON reports
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE TABLE reviews (
    report_id bigint NOT NULL REFERENCES reports ON DELETE CASCADE,
    number integer NOT NULL,
    ruling text NOT NULL CHECK (ruling IN ('accepted', 'rejected')),
    comment text,
    reviewer text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (report_id, number)
);
