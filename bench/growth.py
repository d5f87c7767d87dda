"""Times every read, the main writes and the commands for a tenant of usual size, and for one ten times as large."""

import itertools
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from servers import Installation, Json, call

# The calls that need a parameter get the first of these that they accept.
QUERIES = ["", "?by=rule", "?subject=user:user-7", "?rule=r7"]


def policy(size: int, limit: int) -> Json:
    common = {"key": ["client"], "limit": limit, "window": "1m", "layer": "endpoint"}
    rules = [{"name": f"r{n}", "match": {"paths": [f"/e{n}/*"]}, **common} for n in range(100 * size)]
    return {"rules": [*rules, {"name": "default", **common}], "logins": [{"name": "password"}]}


def access_log(size: int) -> bytes:
    """The last 20 hours, with bursts of eight requests."""
    start, lines = datetime.now(UTC) - timedelta(hours=20), 20_000 * size
    rows = ["time,ip,method,path,user"]
    for line in range(lines):
        when, burst = start + timedelta(hours=20) * line / lines, line // 8
        client = burst * 7919 % (1_000 * size)
        rows.append(f"{when:%FT%TZ},198.18.{client >> 8}.{client & 255},GET,/e{burst % 50}/{line},user-{client}")
    return "\n".join(rows).encode()


def tasks(tidegate: Installation, size: int) -> dict[str, Callable[[], object]]:
    slug, limits = f"size{size}", itertools.count(1_000)
    key, base = tidegate.tenant(slug, policy(size, 5)), f"/tenants/{slug}"

    def api(method: str, path: str, body: object = None) -> object:
        return tidegate.api(method, base + path, body)

    tidegate.add_overrides(slug, 1_000 * size, 6)
    tidegate.add_blocklist(slug, 10_000 * size)
    for n in range(20 * size):
        api("PUT", "/tiers/pro", {"multiplier": n + 1})
        api("POST", "/keys", {"name": f"k{n}", "role": "viewer"})
        failure = {"account": f"a{n}", "ip": "192.0.2.1", "success": False}
        for _ in range(10):
            call(tidegate.limiter, "POST", f"/v1{base}/logins/password/result", key, failure)
    for n in range(5 * size):
        api("POST", "/drafts", {"title": f"d{n}"})
    log, draft = tidegate.machine.folder / f"{slug}.csv", tidegate.machine.folder / f"{slug}.json"
    log.write_bytes(access_log(size))
    draft.write_text(json.dumps(policy(size, 4)))
    api("POST", "/imports", log.read_bytes())

    found: dict[str, Callable[[], object]] = {}
    for path, methods in json.loads(call(tidegate.control, "GET", "/openapi.json", "")[1])["paths"].items():
        own = path.removeprefix("/api/v1/tenants/{tenant}").replace("logins/{name}", "logins/password")
        if "get" in methods and own != path and "{" not in own:
            reads = (
                partial(call, tidegate.control, "GET", f"/api/v1{base}{own}{query}", tidegate.key) for query in QUERIES
            )
            found[f"GET {own or '/'}"] = next(read for read in reads if read()[0] == 200)

    def command(*words: object) -> object:
        settings = {"TIDEGATE_URL": f"http://{tidegate.control}", "TIDEGATE_KEY": tidegate.key, "TIDEGATE_TENANT": slug}
        return subprocess.run([tidegate.binary, *map(str, words)], env=settings, check=True, capture_output=True)

    attempt = {"account": "someone", "ip": "192.0.2.2"}
    return found | {
        "PUT /rules/{name}": lambda: api("PUT", "/rules/r7", {**policy(1, next(limits))["rules"][7]}),
        "PUT /overrides/{id}": lambda: api(
            "PUT", "/overrides/o7", {"subject": "user:7", "rule": "r7", "limit": next(limits), "reason": "Bench"}
        ),
        "PUT /lists/{name}/import": partial(tidegate.add_blocklist, slug, 10_000 * size),
        "POST /policy/try": partial(api, "POST", "/policy/try", {"request": {"ip": "192.0.2.1", "path": "/e7"}}),
        "POST /policy/preview": partial(api, "POST", "/policy/preview", draft.read_bytes()),
        "POST /policy/replay": partial(api, "POST", "/policy/replay", draft.read_bytes()),
        "POST /callers/lookup": partial(api, "POST", "/callers/lookup", {"user": "user-7"}),
        "POST /reports": partial(api, "POST", "/reports", {}),
        "a login's check": partial(call, tidegate.limiter, "POST", f"/v1{base}/logins/password/check", key, attempt),
        "tidegate policy get": partial(command, "policy", "get"),
        "tidegate policy validate": partial(command, "policy", "validate", draft),
        "tidegate policy diff": partial(command, "policy", "diff", draft),
        "tidegate suggest": partial(command, "suggest", log),
        "tidegate replay": partial(command, "replay", "--policy", draft, log),
    }


def milliseconds(task: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        task()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(3))


def growth(tidegate: Installation) -> None:
    usual, large = tasks(tidegate, 1), tasks(tidegate, 10)
    for name in usual:
        small, big = milliseconds(usual[name]), milliseconds(large[name])
        print(f"{name:<40} {small:8.1f} ms, at ten times {big:8.1f} ms: {big / small:4.1f}×", flush=True)
