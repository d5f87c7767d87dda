-- A caller's refusals are kept apart by tier and endpoint, so that a filter finds just its own.
-- Earlier rows hold all of a caller's refusals under the first endpoint, and have no `last_at`.
ALTER TABLE refusals
    DROP CONSTRAINT refusals_pkey,
    ADD PRIMARY KEY (tenant_id, grain, at, subject, rule, tier, route),
    -- The start of the last minute with a refusal.
    ADD COLUMN last_at timestamptz;
