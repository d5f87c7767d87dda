import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";

export const REPOSITORY = join(import.meta.dirname, "../../..");

export interface Program extends AsyncDisposable {
  pid: number;
  /** What it has printed. */
  output: () => string;
  /** Throws, with its output, if it has ended. */
  expectRunning: () => void;
}

export function startProgram(command: string, args: string[], settings: Record<string, string> = {}): Program {
  // A developer's own TIDEGATE_ settings must not point the tests at real data.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("TIDEGATE_"));
  const child = spawn(command, args, { env: { ...Object.fromEntries(inherited), ...settings } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk: Buffer) => (output += chunk.toString()));
  }
  const exited = once(child, "exit");
  return {
    pid: child.pid ?? NaN,
    output: () => output,
    expectRunning: () => {
      if ((child.exitCode ?? child.signalCode) !== null) throw new Error(`${command} has ended:\n${output}`);
    },
    [Symbol.asyncDispose]: async () => {
      child.kill("SIGINT");
      await exited;
    },
  };
}

export async function freePorts(count: number): Promise<string[]> {
  const probes = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(probes.map((probe) => once(probe, "listening")));
  const ports = probes.map((probe) => String((probe.address() as AddressInfo).port));
  await Promise.all(probes.map((probe) => once(probe.close(), "close")));
  return ports;
}

/** Holds these processes still until the result is disposed of. */
export function freeze(pids: number[]): Disposable {
  for (const pid of pids) process.kill(pid, "SIGSTOP");
  return {
    [Symbol.dispose]: () => {
      for (const pid of pids) process.kill(pid, "SIGCONT");
    },
  };
}
