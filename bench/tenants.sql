-- Makes :copies copies of the tenant :'model', each with its policy and a check key of its own.
WITH model AS (SELECT * FROM tenants WHERE slug = :'model'),
copies AS (
    INSERT INTO tenants (slug, name, salt, version, part_revisions)
    SELECT 'copy-' || nth, 'Copy ' || nth, uuid_send(gen_random_uuid()), version, part_revisions
    FROM model, generate_series(1, :copies) nth
    RETURNING id, slug
),
policies AS (
    INSERT INTO versions (tenant_id, version, policy, author, source, changes, change_count)
    SELECT copies.id, versions.version, policy, author, source, changes, change_count
    FROM copies, model JOIN versions ON tenant_id = model.id
)
INSERT INTO keys (tenant_id, name, role, prefix, hash, created_by)
SELECT id, 'copied', 'check', 'tg_', sha256(slug::bytea), 'bench' FROM copies;
