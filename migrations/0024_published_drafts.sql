-- A draft's row goes when it is published, so its version keeps its id, title and author.
ALTER TABLE versions ADD draft jsonb;
CREATE TRIGGER immutable_draft BEFORE UPDATE OF draft ON versions FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
