"""What one busy tenant's counts take in Postgres, from a simulated sample of each grain."""

import time

from servers import Installation

BUCKETS = 30
# For each grain in seconds: how many buckets are stored, and how many of them at most still wait to be packed.
GRAINS = {60: (4 * 1_440 + 60, 7), 3_600: (101 * 24 + 1, 2), 86_400: (732 + 1, 2)}

# Four rules, 300 endpoints and three tiers, all busy in every bucket. Each figure is drawn anew from an even spread,
# up to 1,000 a minute for `allowed` and 100 for each of the six others, which leaves little to compress.
FILL = """
SELECT setseed(0);
WITH drawn AS MATERIALIZED (
    SELECT date_bin(:grain * interval '1 second', now(), 'epoch') - nth * :grain * interval '1 second' AS at,
        rule, route, tier, ARRAY(
            SELECT (random() * most * :grain / 60)::bigint FROM unnest('{1000,100,100,100,100,100,100}'::int[]) AS most
            WHERE (nth, rule, route, tier) IS NOT NULL) AS sums
    FROM generate_series(3, :buckets + 2) AS nth,
        unnest(ARRAY['', 'global', 'per-address', 'per-user', 'per-endpoint']) AS rule,
        (SELECT '/api/v1/' || left(md5(n::text), 12) || '/*/items' FROM generate_series(1, 300) AS n) AS routes (route),
        unnest('{anonymous,authenticated,enterprise}'::text[]) AS tier)
INSERT INTO counts
SELECT :grain, split + (rule <> '')::integer, (SELECT id FROM tenants WHERE slug = 'storage'), at, rule, rule,
    CASE WHEN split & 2 > 0 THEN route ELSE '' END, CASE WHEN split & 4 > 0 THEN tier ELSE '' END,
    sum(sums[1]), sum(sums[2]), sum(sums[3]), sum(sums[4]), sum(sums[5]), sum(sums[6]), sum(sums[7])
FROM drawn, unnest('{0,2,4,6}'::integer[]) AS split GROUP BY 2, 4, 5, 7, 8 ORDER BY 4, 2;
"""


def pack(tidegate: Installation) -> None:
    """The job runs when the control plane starts, and then only every few minutes."""
    settled = tidegate.sql("SELECT now() - interval '1 minute'")
    waiting = f"SELECT 1 FROM counts WHERE shape & 2 > 0 AND at + grain * interval '1 second' <= '{settled}' LIMIT 1"
    tidegate.restart()
    while tidegate.sql(waiting):
        time.sleep(1)


def storage(tidegate: Installation) -> None:
    def size(table: str) -> int:
        return int(tidegate.sql(f"SELECT pg_total_relation_size('{table}')"))

    tidegate.tenant("storage", {})
    as_rows = stored = 0.0
    for grain, (kept, waiting) in GRAINS.items():
        tidegate.sql(f"TRUNCATE counts, packed_counts;\n\\set grain {grain}\n\\set buckets {BUCKETS}\n{FILL}")
        rows, row_bytes = int(tidegate.sql("SELECT count(*) FROM counts")), size("counts") / BUCKETS
        pack(tidegate)
        left = int(tidegate.sql("SELECT count(*) FROM counts")) / rows
        packed_bytes = size("packed_counts") / BUCKETS + left * row_bytes
        print(
            f"{grain:>5} s: {rows // BUCKETS} rows, {row_bytes / 1e3:.0f} kB; packed {packed_bytes / 1e3:.0f} kB",
            flush=True,
        )
        as_rows += kept * row_bytes
        stored += kept * packed_bytes + waiting * row_bytes
    print(f"at full retention: {stored / 1e6:.0f} MB, which as rows would be {as_rows / 1e6:.0f} MB")
