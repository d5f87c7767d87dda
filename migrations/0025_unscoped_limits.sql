-- Every edit of a policy looks for these few among what may be 100,000 overrides.
CREATE INDEX overrides_unscoped_limits ON overrides (tenant_id)
    WHERE rule IS NULL AND jsonb_typeof(effect -> 'limit') = 'number';
