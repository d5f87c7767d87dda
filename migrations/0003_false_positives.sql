-- Callers who may have been refused wrongly: one case for each caller and rule, with its reports.

CREATE TABLE cases (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    -- Absent once the caller's data has been erased.
    subject_id bigint REFERENCES subjects ON DELETE SET NULL,
    -- Empty if the caller was blocked.
    rule text NOT NULL,
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'confirmed', 'dismissed')),
    abusive boolean NOT NULL DEFAULT false,
    -- Why Tidegate itself suspects it, if it does.
    suspicion jsonb,
    -- For working out a fix, as far as they are known.
    tier text,
    refused_at_limit bigint,
    suggested_limit bigint,
    first_refused_at timestamptz NOT NULL,
    last_refused_at timestamptz NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    closed_at timestamptz,
    closed_by text,
    comment text,
    fix jsonb,
    -- A confirmed case's traffic, in the format of `samples.data`.
    samples bytea
);
CREATE UNIQUE INDEX ON cases (tenant_id, subject_id, rule) WHERE state = 'open';
CREATE INDEX ON cases (tenant_id, state, id);
CREATE INDEX ON cases (subject_id);

CREATE TABLE case_reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    case_id bigint NOT NULL REFERENCES cases ON DELETE CASCADE,
    -- The hash of the decision's id, so that each decision is reported once.
    decision bytea UNIQUE,
    refused_at timestamptz,
    -- Absent if the refused person filed it.
    filed_by text,
    message text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON case_reports (case_id);
