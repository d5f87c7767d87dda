"""What an installation costs while nothing happens, with few tenants and with many, and how soon it is over a flush."""

import time
from pathlib import Path

from servers import Installation, Machine, Program, Redis, call, wait_until

HERE = Path(__file__).parent
SIZES = [10, 10_000]
SETTLING_SECONDS = 15
# Most background jobs run at least once in this time.
IDLE_SECONDS = 60
# The field of the index that says that it lists every tenant.
COMPLETE = ("HEXISTS", "tg:tenants", "")


def totals(tidegate: Installation, limiter: Program, redis: Redis) -> dict[str, float]:
    transactions = tidegate.sql("SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database")
    rows = tidegate.sql("SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables")
    return {
        "ms of CPU, tidegate up": 1000 * tidegate.cpu_seconds(),
        "ms of CPU, a second limiter": 1000 * limiter.cpu_seconds(),
        "ms of CPU, Redis": 1000 * redis.cpu_seconds(),
        "Redis commands": int(redis.statistic("total_commands_processed")),
        "kB from Redis": int(redis.statistic("total_net_output_bytes")) / 1000,
        "Postgres transactions": int(transactions),
        "Postgres rows read": int(rows),
    }


def start_limiter(tidegate: Installation) -> Program:
    limiter = Program(tidegate.machine, tidegate.binary, "limiter", env=tidegate.settings)
    address = limiter.announced("Check API")
    wait_until("the limiter is ready", lambda: call(address, "GET", "/readyz", "")[0] == 200)
    return limiter


def measure(tidegate: Installation, redis: Redis, tenants: int) -> dict[str, float]:
    tidegate.api("POST", "/tenants", {"slug": "model", "name": "Model", "template": "layered"})
    tidegate.api("POST", "/tenants/model/keys", {"name": "bench", "role": "check"})
    copy = (HERE / "tenants.sql").read_text()
    tidegate.sql(f"\\set model model\n\\set copies {tenants - 1}\n{copy}")
    wait_until("all are published", lambda: int(redis.run("HLEN", "tg:tenants")) > tenants)
    # Or autovacuum would do it while we count.
    tidegate.sql("VACUUM ANALYZE")

    started = time.perf_counter()
    limiter = start_limiter(tidegate)
    figures = {"s until a new limiter is ready": time.perf_counter() - started}

    time.sleep(SETTLING_SECONDS)
    before = totals(tidegate, limiter, redis)
    time.sleep(IDLE_SECONDS)
    for name, total in totals(tidegate, limiter, redis).items():
        figures[f"idle, a second: {name}"] = (total - before[name]) / IDLE_SECONDS
    limiter.stop()

    def flush() -> float:
        redis.run("FLUSHALL")
        return time.perf_counter()

    started = flush()
    wait_until("all are back", lambda: redis.run(*COMPLETE) == "1")
    figures["after a flush: s until all rules are back"] = time.perf_counter() - started
    time.sleep(SETTLING_SECONDS)
    started = flush()
    start_limiter(tidegate)
    figures["after a flush: s until a new limiter is ready"] = time.perf_counter() - started
    return figures


def idle(binary: str) -> None:
    columns = []
    for tenants in SIZES:
        with Machine() as machine:
            redis = Redis(machine)
            columns.append(measure(Installation(machine, binary, redis), redis, tenants))
    few, many = columns
    print(f"{'tenants':<50}{SIZES[0]:>10}{SIZES[1]:>10}{'ratio':>8}")
    for name in few:
        print(f"{name:<50}{few[name]:10.2f}{many[name]:10.2f}{many[name] / few[name]:8.2f}", flush=True)
