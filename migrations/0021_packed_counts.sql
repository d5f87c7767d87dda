-- The rows of `counts` that are for one route, once their minute, hour or day is over: all of one shape in one
-- compressed value. Counts that come late are rows again until they are packed too, so a reader adds both tables up.
-- As there, deleting a tenant clears it. Vacuuming early lets new values take the room of expired ones.
CREATE TABLE packed_counts (
    tenant_id bigint NOT NULL,
    grain integer NOT NULL,
    shape integer NOT NULL,
    at timestamptz NOT NULL,
    pack bytea NOT NULL,
    PRIMARY KEY (tenant_id, grain, shape, at)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE packed_counts ALTER pack SET STORAGE EXTERNAL;
