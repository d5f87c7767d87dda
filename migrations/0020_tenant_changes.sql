-- Tenants that have changed, until the reconciler has seen that Redis has them. It deletes just the
-- rows that it has read, so a change that commits late is not passed over.
CREATE TABLE tenant_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Not a foreign key: a deleted tenant needs its tombstone.
    slug text COLLATE "C" NOT NULL
);

CREATE FUNCTION note_tenant_change() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN INSERT INTO tenant_changes (slug) VALUES (coalesce(NEW.slug, OLD.slug)); RETURN NULL; END$$;
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF revision ON tenants
    FOR EACH ROW EXECUTE FUNCTION note_tenant_change();
