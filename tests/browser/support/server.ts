import { randomBytes } from "node:crypto";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { type Program, REPOSITORY, freePorts, startProgram } from "./programs.ts";

const BINARY = process.env.TIDEGATE_BIN ?? join(REPOSITORY, "target/debug/tidegate");

/** The real binary, with its own Postgres and Redis. */
export interface Server extends Program {
  url: string;
  limiterUrl: string;
  grpcAddress: string;
  adminKey: string;
  folder: string;
}

export async function startServer(...flags: string[]): Promise<Server> {
  // Under root, Postgres runs as another user, who must be able to reach the folder.
  const folder = await mkdtemp("/tmp/tidegate-browser-");
  await chmod(folder, 0o755);
  const [control = "", limiter = "", grpc = ""] = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
  const adminKey = randomBytes(24).toString("hex");
  const places = ["--data-dir", folder, "--listen", control, "--limiter-listen", limiter, "--grpc-listen", grpc];
  const program = startProgram(BINARY, ["up", ...places, "--allow-outbound", "127.0.0.1/32", ...flags], {
    TIDEGATE_ADMIN_KEY: adminKey,
    // On a busy machine, a slow answer must not become a 503.
    TIDEGATE_DECISION_TIMEOUT: "5s",
  });

  const server = {
    ...program,
    url: `http://${control}`,
    limiterUrl: `http://${limiter}`,
    grpcAddress: grpc,
    adminKey,
    folder,
    [Symbol.asyncDispose]: async () => {
      await program[Symbol.asyncDispose]();
      await rm(folder, { recursive: true, force: true });
    },
  };
  const isReady = (url: string) =>
    fetch(`${url}/readyz`).then(
      (answer) => answer.ok,
      () => false,
    );
  const ready = async () => {
    program.expectRunning();
    return (await isReady(server.url)) && isReady(server.limiterUrl);
  };
  await expect.poll(ready, { timeout: 120_000 }).toBe(true);
  return server;
}
