-- What advice rests on, and what became of it.

-- What each caller did on a day, whatever the rules were. Two logs of one day give a caller two rows.
-- The row with an empty subject is for the light callers who have none of their own.
CREATE TABLE profiles (
    tenant_id bigint NOT NULL,
    day date NOT NULL,
    subject text COLLATE "C" NOT NULL,
    address text COLLATE "C" NOT NULL,
    data bytea NOT NULL,
    FOREIGN KEY (tenant_id, day) REFERENCES peak_days ON DELETE CASCADE
);
CREATE INDEX ON profiles (tenant_id, day);

-- So that the days which still have samples are distilled again, now with profiles.
UPDATE peak_days SET version = -1;

-- The version that the report's draft became.
ALTER TABLE reports ADD COLUMN published_version bigint;
