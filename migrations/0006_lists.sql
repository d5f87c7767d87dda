-- What lists have besides the entries in a policy: a row for each list of a live policy, and for
-- each that the operator shares.
CREATE TABLE lists (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Absent in a shared list.
    tenant_id bigint REFERENCES tenants ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    description text,
    action text,
    source text,
    shared_id bigint REFERENCES lists,
    -- When it left the policy. Its entries wait a while, in case that is rolled back.
    left_at timestamptz,
    -- The entries, packed as limiters load them.
    data bytea,
    hash text,
    contents jsonb,
    imported_at timestamptz,
    imported_by text,
    -- The source that they came from, unless they were uploaded.
    imported_from text,
    checked_at timestamptz,
    next_check_at timestamptz,
    error text
);
ALTER TABLE lists ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX ON lists (coalesce(tenant_id, 0), lower(name));
CREATE INDEX ON lists (tenant_id);
CREATE INDEX ON lists (shared_id);
CREATE INDEX ON lists (hash);
CREATE INDEX ON lists (next_check_at) WHERE next_check_at IS NOT NULL;

-- Each list with the entries that are in force for it: its own, or a shared list's.
CREATE VIEW list_status AS
SELECT own.id, own.tenant_id, own.name, own.source, CASE WHEN own.shared_id IS NOT NULL THEN held.name END AS shared,
    held.description, held.hash, held.contents, held.imported_at, held.imported_from, held.checked_at, held.next_check_at, held.error,
    CASE WHEN own.shared_id IS NULL THEN own.imported_by END AS imported_by
FROM lists own JOIN lists held ON held.id = coalesce(own.shared_id, own.id)
WHERE own.left_at IS NULL;
