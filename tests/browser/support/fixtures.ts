import { type BrowserContext, type Page, test as base, expect } from "@playwright/test";
import { type Server, startServer } from "./server.ts";
import { POLICY, Tenant, call, unique } from "./tenant.ts";

export { expect };
export const PASSWORD = "correct horse battery staple";

type Role = "operator" | "admin" | "editor" | "support" | "viewer";

export interface User {
  page: Page;
  email: string;
}

interface Fixtures {
  /** A fresh tenant whose version 1 is `POLICY`. */
  tenant: Tenant;
  /** A browser of its own, in which nobody is signed in. */
  visitor: () => Promise<Page>;
  /** A new person, signed in with this role in `tenant`. */
  user: (role: Role) => Promise<User>;
  /** The console's errors that do not fail the test. */
  expectedErrors: RegExp;
}

export const test = base.extend<Fixtures, { server: Server }>({
  server: [
    async ({}, use) => {
      await using server = await startServer();
      await use(server);
    },
    { scope: "worker" },
  ],

  baseURL: async ({ server }, use) => {
    await use(server.url);
  },

  tenant: async ({ server }, use) => {
    await use(await Tenant.create(server, POLICY));
  },

  // Chromium logs every 4xx, and those are answers that the dashboard expects.
  expectedErrors: [/^Failed to load resource: the server responded with a status of 4\d\d/, { option: true }],

  // Panics, CSP violations and Leptos's warnings all reach the console, and any of them fails the test.
  visitor: async ({ browser, expectedErrors }, use) => {
    const contexts: BrowserContext[] = [];
    const complaints: string[] = [];
    await use(async () => {
      const context = await browser.newContext();
      contexts.push(context);
      context.on("weberror", (error) => complaints.push(error.error().message));
      context.on("console", (message) => {
        if (["error", "warning"].includes(message.type()) && !expectedErrors.test(message.text())) {
          complaints.push(message.text());
        }
      });
      return context.newPage();
    });
    await Promise.all(contexts.map((context) => context.close()));
    expect(complaints).toEqual([]);
  },

  user: async ({ server, tenant, visitor }, use) => {
    await use(async (role) => {
      const email = `${unique(role)}@example.com`;
      const link = await (role === "operator"
        ? call<{ url: string }>(server, "POST", "/users", { email, operator: true })
        : tenant.call<{ url: string }>("POST", "/invitations", { email, role }));
      const page = await visitor();
      const data = { token: new URL(link.url).hash.slice(1), password: PASSWORD };
      await expect(await page.request.post("/api/v1/links/accept", { data, headers: CSRF })).toBeOK();
      return { page, email };
    });
  },
});

export const CSRF = { "x-requested-with": "tests" };
