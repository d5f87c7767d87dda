// An Express app that asks Tidegate about each request and each sign-in.
//
//   npm install
//   LIMITER_URL=http://127.0.0.1:8081 TENANT=shop CHECK_KEY=... node app.js

import express from "express";

/** @import { Request, Response } from "express" */

const { LIMITER_URL, TENANT, CHECK_KEY, TIMEOUT_SECONDS = 2, PORT = 3000 } = process.env;
if (!LIMITER_URL || !TENANT || !CHECK_KEY) throw new Error("Set LIMITER_URL, TENANT and CHECK_KEY.");
const RELAYED = /^(ratelimit|x-ratelimit-|retry-after|cache-control|set-cookie|access-control-)/;

/** @type {(request: Request, route: string, fields: object) => Promise<{answer: globalThis.Response, body: string}>} */
const call = async (request, route, fields) => {
  const answer = await fetch(`${LIMITER_URL}/v1/tenants/${TENANT}${route}`, {
    method: "POST",
    headers: { "X-Tidegate-Key": CHECK_KEY },
    // The policy's trusted_proxies say how much of X-Forwarded-For is believed.
    body: JSON.stringify({ ip: request.socket.remoteAddress, headers: request.headers, ...fields }),
    signal: AbortSignal.timeout(Number(TIMEOUT_SECONDS) * 1000),
  });
  return { answer, body: await answer.text() };
};

/**
 * Whether the caller may go on. If not, Tidegate's refusal has been sent.
 * @type {(request: Request, response: Response, route: string, fields: object) => Promise<boolean>}
 */
const ask = async (request, response, route, fields) => {
  const called = await call(request, route, fields).catch((error) => console.error("Tidegate is unreachable:", error));
  if (!called) {
    response.set("Retry-After", "1").sendStatus(503); // To fail open, return true instead.
    return false;
  }
  const { answer, body } = called;
  answer.headers.forEach((value, name) => RELAYED.test(name) && response.set(name, value));
  if ([403, 423, 429, 503].includes(answer.status)) {
    response.status(answer.status).setHeader("Content-Type", "application/problem+json").end(body);
  } else if (!answer.ok) {
    // Never fail open here: a client can bring this about.
    console.error("Tidegate did not take the call:", body);
    response.sendStatus(503);
  }
  return answer.ok;
};

const app = express();

app.use(async (request, response, next) => {
  if (await ask(request, response, "/check", { method: request.method, path: request.originalUrl })) next();
});

app.get("/", (_, response) => response.json({ hello: "world" }));

app.post("/login", express.urlencoded(), async (request, response) => {
  const { account, password, altcha } = request.body ?? {};
  if (typeof account !== "string") return response.sendStatus(400);
  if (!(await ask(request, response, "/logins/password/check", { account, challenge_response: altcha }))) return;
  // Stands in for your own check.
  const success = account === "demo" && password === "demo";
  // An outcome that was not counted must not be told, or guesses would be free.
  if (!(await ask(request, response, "/logins/password/result", { account, success }))) return;
  return response.status(success ? 200 : 401).json({ signed_in: success });
});

app.listen(Number(PORT), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${PORT}`);
});
