-- What it takes to let a case's reported requests through, as far as their decisions' ids told.
ALTER TABLE cases
    ADD COLUMN cost bigint,
    ADD COLUMN needed bigint,
    -- The id of the counter that a penalty is on, while the case is open.
    ADD COLUMN penalized bytea,
    ADD COLUMN other_rule text;
