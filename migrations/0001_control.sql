-- Tenants, the people and keys that manage them, and their policies.

CREATE TABLE settings (
    name text PRIMARY KEY,
    value text NOT NULL
);

CREATE TABLE users (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email text NOT NULL UNIQUE CHECK (email = btrim(email)),
    password_hash text,
    -- The single sign-on provider and its name for the person.
    sso_identity text UNIQUE,
    -- The password was set through a tenant's invitation, so it may be the inviter's.
    unproven boolean NOT NULL DEFAULT false,
    operator boolean NOT NULL DEFAULT false,
    disabled boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_sign_in_at timestamptz
);

-- A session's token is good only while its row is here.
CREATE TABLE sessions (
    id text PRIMARY KEY,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sessions (user_id);

CREATE TABLE tenants (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    slug text COLLATE "C" NOT NULL UNIQUE,
    name text NOT NULL,
    -- Keys the hashes of its counters, and names it in traffic reports.
    salt bytea NOT NULL UNIQUE,
    -- Keys the hashes of its login records. Unlike the salt, Redis has it only sealed.
    pepper bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()),
    version bigint NOT NULL DEFAULT 0,
    -- The version that was live when a file was last applied.
    applied_version bigint,
    -- New with every change that limiters must see. Random, so that a restored database repeats none.
    revision text NOT NULL DEFAULT gen_random_uuid(),
    -- The revision in which each part of the snapshot last changed.
    part_revisions jsonb NOT NULL DEFAULT '{}',
    counter_budget_mib integer NOT NULL DEFAULT 512,
    shadow_until timestamptz,
    shadow_reason text,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE members (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    role text NOT NULL CHECK (role IN ('admin', 'editor', 'support', 'viewer')),
    joined_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, user_id)
);
CREATE INDEX ON members (user_id);

-- One-time links: an invitation to a tenant, or leave to set a user's password.
CREATE TABLE links (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token_hash bytea NOT NULL UNIQUE,
    email text NOT NULL,
    tenant_id bigint REFERENCES tenants ON DELETE CASCADE,
    role text,
    user_id bigint REFERENCES users ON DELETE CASCADE,
    created_by text NOT NULL,
    expires_at timestamptz NOT NULL,
    CHECK ((tenant_id IS NULL) = (role IS NULL) AND (tenant_id IS NULL) <> (user_id IS NULL))
);
CREATE INDEX ON links (tenant_id);

CREATE TABLE keys (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('admin', 'editor', 'support', 'viewer', 'check')),
    prefix text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    created_by text NOT NULL,
    expires_at timestamptz,
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX ON keys (tenant_id, id);

CREATE FUNCTION is_live(keys) RETURNS boolean LANGUAGE sql STABLE AS
    'SELECT $1.revoked_at IS NULL AND coalesce($1.expires_at > now(), true)';
CREATE FUNCTION expires_soon(keys) RETURNS boolean LANGUAGE sql STABLE AS
    $$SELECT $1.revoked_at IS NULL AND coalesce($1.expires_at BETWEEN now() AND now() + interval '14 days', false)$$;

CREATE TABLE secrets (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    sealed bytea NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    updated_by text NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE versions (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    version bigint NOT NULL,
    policy jsonb NOT NULL,
    comment text,
    author text NOT NULL,
    source text NOT NULL CHECK (source IN ('dashboard', 'api', 'apply')),
    changes jsonb NOT NULL,
    change_count integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, version)
);

CREATE TABLE drafts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    title text NOT NULL,
    policy jsonb NOT NULL,
    base_version bigint NOT NULL,
    revision bigint NOT NULL DEFAULT 1,
    created_by text NOT NULL,
    updated_by text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON drafts (tenant_id, id);

CREATE TABLE overrides (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    -- The part of the snapshot that carries it.
    shard smallint NOT NULL,
    rule text,
    effect jsonb NOT NULL,
    reason text NOT NULL,
    owner text NOT NULL,
    expires_at timestamptz,
    updated_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    updated_by text NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX ON overrides (tenant_id, shard);
CREATE INDEX ON overrides (tenant_id, subject);
CREATE INDEX ON overrides (expires_at) WHERE expires_at IS NOT NULL;

-- Records that never change name end users by a row of this table, which can be deleted.
CREATE TABLE subjects (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    UNIQUE (tenant_id, name)
);

-- Whether a caller's name is that of this user, or an address or network inside this network.
CREATE FUNCTION is_within(caller text, subject text) RETURNS boolean LANGUAGE sql IMMUTABLE AS
    $$SELECT CASE WHEN caller = '' OR caller LIKE 'user:%' OR subject LIKE 'user:%' THEN caller = subject
             ELSE caller::inet <<= subject::inet END$$;

-- Without foreign keys, since entries outlive what they speak of.
CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    tenant_id bigint,
    tenant text,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    summary text NOT NULL,
    subject_id bigint,
    before jsonb,
    after jsonb,
    request_id text
);
CREATE INDEX ON audit (tenant_id, id);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN RAISE EXCEPTION 'rows of % never change', TG_TABLE_NAME; END$$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER immutable BEFORE UPDATE ON versions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
