import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { expect } from "@playwright/test";

const BINARY = process.env.TIDEGATE_BIN ?? join(import.meta.dirname, "../../../target/debug/tidegate");

/** The real binary, with its own Postgres and Redis. */
export interface Server {
  url: string;
  limiterUrl: string;
  adminKey: string;
  /** What it printed for the person who started it. */
  output: () => string;
  stop: () => Promise<void>;
}

async function freeAddresses(count: number): Promise<string[]> {
  const probes = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(probes.map((probe) => once(probe, "listening")));
  const addresses = probes.map((probe) => `127.0.0.1:${(probe.address() as AddressInfo).port}`);
  await Promise.all(probes.map((probe) => once(probe.close(), "close")));
  return addresses;
}

export async function startServer(): Promise<Server> {
  // Under root, Postgres runs as another user, who must be able to reach the folder.
  const folder = await mkdtemp("/tmp/tidegate-browser-");
  await chmod(folder, 0o755);
  const [control = "", limiter = "", grpc = ""] = await freeAddresses(3);
  const adminKey = randomBytes(24).toString("hex");
  // A developer's own TIDEGATE_ settings must not point the tests at real data.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("TIDEGATE_"));
  const child = spawn(BINARY, ["up", "--data-dir", folder, "--listen", control, "--limiter-listen", limiter], {
    env: { ...Object.fromEntries(inherited), TIDEGATE_ADMIN_KEY: adminKey, TIDEGATE_GRPC_LISTEN: grpc },
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk: Buffer) => (output += chunk.toString()));
  }
  const exited = once(child, "exit");

  const server = {
    url: `http://${control}`,
    limiterUrl: `http://${limiter}`,
    adminKey,
    output: () => output,
    stop: async () => {
      child.kill("SIGINT");
      await exited;
      await rm(folder, { recursive: true, force: true });
    },
  };
  const isReady = (url: string) =>
    fetch(`${url}/readyz`).then(
      (answer) => answer.ok,
      () => false,
    );
  const ready = async () => child.exitCode !== null || ((await isReady(server.url)) && isReady(server.limiterUrl));
  await Promise.race([expect.poll(ready, { timeout: 120_000 }).toBe(true), exited]);
  expect(child.exitCode, output).toBeNull();
  return server;
}
