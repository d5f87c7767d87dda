import { test } from "../support/fixtures.ts";

/** Runs in the page. Times each action from its event to the frame that shows its result. */
async function timeActions(): Promise<Record<string, number[]>> {
  const times: Record<string, number[]> = {};
  const find = (selector: string) => document.querySelector<HTMLInputElement>(selector);
  const click = (selector: string) => () => find(selector)?.click();
  const type = (selector: string, text: string) => () => {
    const input = find(selector);
    if (!input) throw new Error(`Nothing is at ${selector}`);
    input.focus();
    input.setSelectionRange(0, 0);
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Nothing else edits text as a keystroke does.
    document.execCommand("insertText", false, text);
  };
  const time = async (name: string, act: () => void, until: string) => {
    await new Promise((rested) => setTimeout(rested, 450));
    const start = performance.now();
    act();
    do await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    while (!find(until));
    (times[name] ??= []).push(Math.round(performance.now() - start));
  };

  for (let round = 0; round < 5; round++) {
    await time("Open the editor, fetching the policy", click("nav a[href$='/policy']"), "#rule-rule-1");
    await time("Type a key in the search", type("[type=search]", "r"), "#rule-rule-1");
    await time("Open a rule's form", click("#rule-rule-1 a"), "dialog[open]");
    await time("Type a key in a rule's form", type("dialog input:focus", "1"), "dialog[open]");
    await time("Apply a rule, checking the whole policy", click("dialog [type=submit]"), "body:not(:has(dialog))");
    await time("Move a rule", click("[aria-label='Move rule-5 down']"), "#rule-rule-5");
    await time("Open the YAML", click("a[href$='/yaml']"), "textarea");
    await time("Add a line at the top of the YAML", type("textarea", "#\n"), "textarea");
    // Without the edits, the next round fetches the policy again.
    for (const _edit of ["move", "limit"]) click(".change-bar button")();
    click("nav a[href$='/keys']")();
  }
  return times;
}

test.skip(Boolean(process.env.DASHBOARD_URL), "It needs a server of its own.");

test("the editor, with 1,000 rules", async ({ tenant, user }) => {
  const rules = Array.from({ length: 1000 }, (_, number) => ({
    name: `rule-${number}`,
    layer: `layer-${Math.floor(number / 100)}`,
    match: { methods: ["GET"], paths: [`/api/${number}/*`] },
    key: ["client"],
    limit: 100,
    window: "1m",
  }));
  await tenant.call("PUT", "/policy", { rules });
  const { page } = await user("editor");
  await page.goto(tenant.page("/keys"));
  await page.getByRole("heading", { name: "Keys", level: 1 }).waitFor();
  for (const [action, times] of Object.entries(await page.evaluate(timeActions))) {
    times.sort((a, b) => a - b);
    console.log(`${action}: median ${times[times.length >> 1] ?? NaN} ms, slowest ${Math.max(...times)} ms`);
  }
});
