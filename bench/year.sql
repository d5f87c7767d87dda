-- A simulated year for the tenant `year`, in the tables that charts read: 100 rules, each with its own
-- endpoint and all three tiers busy in every minute, hour and day that a chart of 1, 30 or 365 days
-- reads, and as many refused callers as are kept.
SET timezone = 'UTC';
SELECT id AS tenant FROM tenants WHERE slug = 'year' \gset

CREATE TEMPORARY TABLE buckets AS
SELECT grain, generate_series(date_trunc('day', now()) - kept, now(), grain * interval '1 second') AS at
FROM (VALUES (60, interval '1 day'), (3600, interval '31 days'), (86400, interval '400 days')) AS grains (grain, kept);

INSERT INTO counts
SELECT grain, shape, :tenant, at, rule, layer, route, tier, weight * grain, weight * (grain / 60), 0, 0, 0, 0, 0
FROM buckets, (
    SELECT shape, CASE WHEN shape & 1 > 0 THEN 'r' || n ELSE '' END AS rule, CASE WHEN shape & 1 > 0 THEN 'r' || n ELSE '' END AS layer,
        CASE WHEN shape & 2 > 0 THEN '/e' || n || '/*' ELSE '' END AS route, CASE WHEN shape & 4 > 0 THEN 't' || t ELSE '' END AS tier,
        sum(n + t) AS weight
    FROM generate_series(0, 7) AS shape, generate_series(0, 99) AS n, generate_series(1, 3) AS t GROUP BY 1, 2, 3, 4, 5) AS cells
ORDER BY 1, at, 2;

INSERT INTO refusals
SELECT :tenant, grain, at, 'user:' || (n + 100 * (date_part('epoch', at)::bigint / grain % 200)), 'r' || n % 100, 't1', '/e' || n % 100 || '/*', n
FROM buckets, generate_series(1, 375) AS n ORDER BY 2, 3;

INSERT INTO peak_days SELECT :tenant, at, 0, 0, 0, 0 FROM buckets WHERE grain = 86400;
INSERT INTO closeness
SELECT :tenant, at, 'r' || n, '', bin, 100 - 9 * bin
FROM buckets, generate_series(0, 99) AS n, generate_series(0, 10) AS bin WHERE grain = 86400 ORDER BY 2;

SELECT count(*) FROM counts WHERE tenant_id = :tenant;
