-- The last download from each URL, which all lists with that source share for an hour.
CREATE TABLE feeds (
    -- A keyed hash, since a URL may hold a secret.
    url_hash bytea PRIMARY KEY,
    asked_at timestamptz NOT NULL,
    -- Either why it failed, or the three that follow. All are absent while it is under way.
    error text,
    data bytea,
    hash text,
    contents jsonb
);
ALTER TABLE feeds ALTER COLUMN data SET STORAGE EXTERNAL;

-- Failed downloads were due again after ten minutes.
UPDATE lists SET next_check_at = checked_at + interval '1 hour' WHERE error IS NOT NULL AND next_check_at IS NOT NULL AND checked_at IS NOT NULL;
