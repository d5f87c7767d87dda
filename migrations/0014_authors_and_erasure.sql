-- Who made each link. A name cannot say, since two actors may have the same.
ALTER TABLE links
    ADD COLUMN by_user_id bigint REFERENCES users ON DELETE CASCADE,
    ADD COLUMN by_key_id bigint REFERENCES keys ON DELETE CASCADE;
UPDATE links SET
    by_user_id = (SELECT id FROM users WHERE email = links.created_by),
    by_key_id = (
        SELECT max(id) FROM keys
        WHERE tenant_id = links.tenant_id AND links.created_by = 'key ' || name || ' (' || prefix || ')');
CREATE INDEX ON links (by_user_id);
CREATE INDEX ON links (by_key_id);

-- An erasure may take a caller's name out of a version's lists, and out of the words for its changes.
CREATE OR REPLACE TRIGGER append_only
    BEFORE UPDATE OF id, at, tenant_id, tenant, actor, action, target, subject_id, before, after, request_id OR DELETE OR TRUNCATE
    ON audit FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER erasure_only BEFORE UPDATE OF summary ON audit FOR EACH STATEMENT
    WHEN (current_setting('tidegate.erasing', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER immutable BEFORE UPDATE OF tenant_id, version, comment, author, source, change_count, created_at
    ON versions FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER erasure_only BEFORE UPDATE OF policy, changes ON versions FOR EACH STATEMENT
    WHEN (current_setting('tidegate.erasing', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_change();
