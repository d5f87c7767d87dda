import { type Browser, type BrowserContextOptions, test as plain } from "@playwright/test";
import { expect, test } from "../support/fixtures.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 7);
const MOST_BYTES = 1_000_000;
const MOST_MILLISECONDS = 1000;
const SIGN_IN_FORM = "input[type=password]";

/** Opens a page with nothing cached, and waits for the frame in which `selector` is painted. */
async function load(browser: Browser, url: string, selector: string, options: BrowserContextOptions) {
  const context = await browser.newContext(options);
  await context.addInitScript((selector) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => performance.mark("usable")));
    }).observe(document, { childList: true, subtree: true });
  }, selector);
  const page = await context.newPage();
  await page.goto(url);
  const usable = () => page.evaluate(() => performance.getEntriesByName("usable")[0]?.startTime ?? 0);
  await expect.poll(usable).toBeGreaterThan(0);
  const files = await page.evaluate(() =>
    performance
      .getEntries()
      .filter((entry) => entry instanceof PerformanceResourceTiming)
      .map(({ name, transferSize }) => ({ name, transferSize })),
  );
  const milliseconds = await usable();
  await context.close();
  return { files, milliseconds };
}

async function measure(
  name: string,
  browser: Browser,
  url: string,
  selector: string,
  options: BrowserContextOptions = {},
) {
  const loads = [];
  for (let round = 0; round < ROUNDS; round++) loads.push(await load(browser, url, selector, options));
  const times = loads.map((load) => Math.round(load.milliseconds)).sort((a, b) => a - b);
  const median = times[times.length >> 1] ?? NaN;
  const files = loads[0]?.files ?? [];
  const bytes = files.reduce((sum, file) => sum + file.transferSize, 0);

  // Browsers ask for Brotli only over HTTPS and on localhost.
  let gzipped = 0;
  for (const file of files.filter((file) => !file.name.includes("/api/"))) {
    const answer = await fetch(file.name, { headers: { "accept-encoding": "gzip" } });
    gzipped += Number(answer.headers.get("content-length"));
    await answer.body?.cancel();
  }
  console.log(
    `${name}: ${bytes} bytes in ${files.length} requests (its files with gzip: ${gzipped}); ` +
      `usable in ${median} ms (median of ${ROUNDS}; slowest ${Math.max(...times)} ms)`,
  );
  expect.soft(bytes).toBeLessThan(MOST_BYTES);
  expect.soft(median).toBeLessThan(MOST_MILLISECONDS);
}

const url = process.env.DASHBOARD_URL;
if (url) {
  plain("the first load from a running server", ({ browser }) => measure("Sign-in form", browser, url, SIGN_IN_FORM));
} else {
  test("the first load", async ({ browser, server, tenant, user }) => {
    await tenant.refuse();
    const storageState = await (await user("editor")).page.context().storageState();
    await measure("Sign-in form", browser, server.url, SIGN_IN_FORM);
    await measure("Traffic chart", browser, server.url + tenant.page("/traffic"), ".plot", { storageState });
    await measure("Policy editor", browser, server.url + tenant.page("/policy"), "#rule-auth", { storageState });
  });
}
