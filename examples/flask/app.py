"""A Flask app that asks Tidegate about each request and each sign-in.

pip install -r requirements.txt
LIMITER_URL=http://127.0.0.1:8081 TENANT=shop CHECK_KEY=... flask run
"""

import hmac
import os
from typing import Any

import requests
from flask import Flask, Response, abort, g, request
from flask.typing import ResponseReturnValue

TIDEGATE = f"{os.environ['LIMITER_URL']}/v1/tenants/{os.environ['TENANT']}"
TIMEOUT_SECONDS = float(os.environ.get("TIMEOUT_SECONDS", "2"))
RELAYED = ("ratelimit", "x-ratelimit-", "retry-after", "cache-control", "set-cookie", "access-control-")

app = Flask(__name__)
limiter = requests.Session()
limiter.headers["X-Tidegate-Key"] = os.environ["CHECK_KEY"]


def ask(route: str, **fields: Any) -> None:
    """Returns if the caller may go on, and otherwise ends the request with Tidegate's refusal."""
    # The policy's trusted_proxies say how much of X-Forwarded-For is believed.
    caller = {"ip": request.remote_addr, "headers": dict(request.headers)}
    try:
        answer = limiter.post(TIDEGATE + route, json=caller | fields, timeout=TIMEOUT_SECONDS)
    except requests.RequestException as error:
        app.logger.error("Tidegate is unreachable: %s", error)
        abort(503, retry_after=1)  # To fail open, return instead.
    g.relayed = g.get("relayed", {}) | {k: v for k, v in answer.headers.items() if k.lower().startswith(RELAYED)}
    if answer.status_code in (403, 423, 429, 503):
        abort(Response(answer.content, answer.status_code, content_type=answer.headers["Content-Type"]))
    if answer.status_code not in (200, 204):
        # Never fail open here: a client can bring this about.
        app.logger.error("Tidegate did not take the call: %s", answer.text)
        abort(503)


@app.before_request
def limit() -> None:
    ask("/check", method=request.method, path=request.environ.get("RAW_URI", request.path))


@app.after_request
def relay_headers(response: Response) -> Response:
    response.headers.extend(g.get("relayed", {}))
    return response


@app.get("/")
def hello() -> ResponseReturnValue:
    return {"hello": "world"}


@app.post("/login")
def login() -> ResponseReturnValue:
    account = request.form["account"]
    ask("/logins/password/check", account=account, challenge_response=request.form.get("altcha"))
    success = is_password(account, request.form["password"])
    # An outcome that was not counted must not be told, or guesses would be free.
    ask("/logins/password/result", account=account, success=success)
    return {"signed_in": success}, 200 if success else 401


def is_password(account: str, password: str) -> bool:
    """Stands in for your own check."""
    return account == "demo" and hmac.compare_digest(password.encode(), b"demo")
