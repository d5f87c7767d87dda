-- What each imported log has added, so that it can be taken out again.

-- Its share of `counts`, in which it is summed with other traffic.
CREATE TABLE import_counts (
    import_id bigint NOT NULL REFERENCES imports ON DELETE CASCADE,
    LIKE new_counts
);
CREATE INDEX ON import_counts (import_id);

ALTER TABLE samples ADD COLUMN import_id bigint REFERENCES imports ON DELETE CASCADE;
CREATE INDEX ON samples (import_id) WHERE import_id IS NOT NULL;

-- Days whose demand went with another import that shared them.
ALTER TABLE imports ADD COLUMN lost_days date[] NOT NULL DEFAULT '{}';
