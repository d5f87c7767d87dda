#!/usr/bin/env python3
"""Times the control plane at size, and floods a limiter, on an installation of its own.

Usage: bench/control.py TIDEGATE_BINARY [publish] [lists] [charts] [flood]
It needs psql and wrk. All traffic is simulated.
"""

import http.client
import json
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


class Installation:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder, self.key = binary, folder, secrets.token_hex(16)
        self.processes: list[subprocess.Popen[str]] = []
        banner = self.start("up", "--data-dir", str(folder), "--listen", "127.0.0.1:0")
        self.control, self.limiter = banner["Dashboard"], banner["Check API"]

    def start(self, *args: str) -> dict[str, str]:
        """Returns each line of the banner by its label, with addresses as HOST:PORT."""
        command = [self.binary, *args, "--limiter-listen", "127.0.0.1:0", "--admin-key", self.key, "--log", "warn"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.processes.append(process)
        banner: dict[str, str] = {}
        for line in process.stdout or []:
            banner[line[:14].strip()] = line[14:].strip().removeprefix("http://")
            if "Check API" in banner:
                return banner
        raise RuntimeError("Tidegate did not start")

    def api(self, method: str, path: str, body: object = None) -> Any:
        status, text = call(self.control, method, f"/api/v1{path}", self.key, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {text!r}")
        return json.loads(text or "null")

    def getter(self, path: str) -> Callable[[int], object]:
        return lambda _: self.api("GET", path)

    def tenant(self, slug: str, rules: list[dict[str, object]]) -> str:
        """Returns a check key."""
        self.api("POST", "/tenants", {"slug": slug, "name": slug})
        self.api("PUT", f"/tenants/{slug}/policy", {"rules": rules})
        return str(self.api("POST", f"/tenants/{slug}/keys", {"name": "bench", "role": "check"})["key"])

    def sql(self, text: str) -> str:
        command = ["psql", "-h", str(self.folder / "run"), "-U", "tidegate", "-qAtv", "ON_ERROR_STOP=1", "postgres"]
        return subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout.strip()


def call(address: str, method: str, path: str, key: str, body: object) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection(address)
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read()


def report(name: str, work: Callable[[int], object], times: int = 7) -> None:
    took = []
    for nth in range(times):
        started = time.perf_counter()
        work(nth)
        took.append(1000 * (time.perf_counter() - started))
    print(f"{name:<58} median {statistics.median(took):6.1f} ms, worst {max(took):6.1f} ms", flush=True)


def rule(name: str, limit: int) -> dict[str, object]:
    return {"name": name, "key": ["ip"], "limit": limit, "window": "1m"}


def publish(tidegate: Installation) -> None:
    """From sending an edit until each of three limiters answers by it."""
    key, secret = tidegate.tenant("publish", [rule("api", 1)]), (tidegate.folder / "secret").read_text().strip()
    joining = ["limiter", "--redis-url", f"redis+unix://{tidegate.folder}/run/redis.sock", f"--secret={secret}"]
    limiters = [tidegate.limiter] + [tidegate.start(*joining)["Check API"] for _ in range(2)]

    def edit(nth: int) -> None:
        tidegate.api("PUT", "/tenants/publish/rules/api", rule("api", nth + 2))
        peek = {"ip": "192.0.2.1", "peek": True}
        for limiter in limiters:
            while json.loads(call(limiter, "POST", "/v1/tenants/publish/check", key, peek)[1])["limit"] != nth + 2:
                time.sleep(0.001)

    report("publish to enforced, three limiters", edit, 100)
    for start in range(0, 100_000, 5_000):
        some = {f"o{n}": {"subject": f"user:{n}", "limit": 5, "reason": "Bench"} for n in range(start, start + 5_000)}
        tidegate.api("PATCH", "/tenants/publish/overrides", {"overrides": some})
    report("the same with 100,000 overrides", edit, 100)
    change = {"subject": "user:7", "reason": "Bench"}
    report(
        "changing one of them", lambda n: tidegate.api("PUT", "/tenants/publish/overrides/o7", {**change, "limit": n})
    )
    report("searching them", tidegate.getter("/tenants/publish/overrides?q=user:99999"))


def lists(tidegate: Installation) -> None:
    for n in range(1_000):
        tidegate.api("POST", "/tenants", {"slug": f"t{n}", "name": f"Tenant {n}", "template": "layered"})
    parts = ["rules", "keys", "members", "versions", "drafts", "overrides", "audit"]
    paths = ["/tenants", "/tenants?limit=1000", "/tenants?q=99", "/overview", "/audit", "/users"]
    for path in paths + [f"/tenants/t500/{part}" for part in parts]:
        report(f"1,000 tenants: {path}", tidegate.getter(path))


def charts(tidegate: Installation) -> None:
    tidegate.tenant("year", [{**rule(f"r{n}", 100), "match": {"paths": [f"/e{n}/*"]}} for n in range(100)])
    print("rows of counts:", tidegate.sql((HERE / "year.sql").read_text()))
    calls = ["summary?", "series?by=rule", "series?by=route", "series?by=layer", "series?by=route&rule=r7&tier=t1"]
    calls += ["breakdown?by=route", "breakdown?by=tier", "callers?", "timeline?subject=user:7", "closeness?"]
    for days in [1, 30, 365]:
        since = (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")
        for name in [*calls, "false-positives?"]:
            path = f"/tenants/year/stats/{name}&from={since}"
            report(f"{days} days: {name}", tidegate.getter(path), 3)


def flood(tidegate: Installation) -> None:
    """Each request has a new address and path, and is refused."""
    key = tidegate.tenant("flood", [{**rule("all", 1), "key": []}])
    url, decided = f"http://{tidegate.limiter}/v1/tenants/flood/check", 0
    while decided < 1_000_000:
        wrk = ["wrk", "-t1", "-c64", "-d5", "-s", str(HERE / "flood.lua"), url, "--", key, str(decided)]
        subprocess.run(wrk, check=True, stdout=subprocess.DEVNULL)
        time.sleep(2)
        decided = tidegate.api("GET", "/tenants/flood/stats/summary")["requests"]
        memory = subprocess.check_output(["ps", "-o", "rss=", "-p", str(tidegate.processes[0].pid)])
        mine = "WHERE tenant_id = (SELECT id FROM tenants WHERE slug = 'flood')"
        rows = [f"(SELECT count(*) FROM {table} {mine})" for table in ["routes", "counts", "refusals"]]
        sizes = tidegate.sql(f"SELECT {', '.join(rows)}, (SELECT sum(requests) FROM samples {mine})")
        print(f"{decided:>9} decided, {int(memory) >> 10} MiB; routes|counts|refusals|samples: {sizes}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        tidegate = Installation(sys.argv[1], Path(folder))
        try:
            for part in [flood, publish, charts, lists]:
                if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                    part(tidegate)
        finally:
            for process in reversed(tidegate.processes):
                process.terminate()
                process.wait()


if __name__ == "__main__":
    main()
