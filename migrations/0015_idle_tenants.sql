-- So that jobs find their work without reading the rows of tenants that have none.
CREATE INDEX ON alert_rounds (at);
CREATE INDEX ON lists (id) WHERE error IS NOT NULL;
CREATE INDEX ON lists (left_at) WHERE left_at IS NOT NULL;
CREATE INDEX ON refusals (at) WHERE grain = 60;
CREATE INDEX ON cases (closed_at) WHERE state = 'confirmed';
CREATE INDEX ON tenants (created_at);
