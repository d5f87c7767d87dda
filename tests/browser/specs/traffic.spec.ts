import { button, download, field, go, link, row, submit } from "../support/actions.ts";
import { expect, test } from "../support/fixtures.ts";

test("a bar leads to its refused callers, and on to one caller's timeline", async ({ tenant, user }) => {
  const { decision_id } = await tenant.refuse();
  // The chart ends with the refusal's minute, so that its last bar holds it.
  const { at } = await tenant.call<{ at: string }>("GET", `/decisions/${decision_id}`);
  const minute = (offset: number) => new Date((Math.floor(Date.parse(at) / 60_000) + offset) * 60_000).toISOString();
  const { page } = await user("viewer");
  await page.goto(tenant.page(`/traffic?from=${minute(-10)}&to=${minute(1)}`));
  const chart = page.getByRole("group", { name: "Requests over time" });
  await chart.press("ArrowLeft");
  await chart.press("Enter");

  await expect(row(page, "198.51.100.7").getByRole("cell").nth(4)).toHaveText("1");
  expect(await download(page, link(page, "CSV"))).toContain("198.51.100.7,1");
  await link(page, "198.51.100.7").click();
  await expect(button(page, "Refused by auth 1")).toBeVisible();
  await expect(row(field(page, "Latest requests"), "Limited")).toContainText("POST /auth/login");
});

test("operators see every tenant's traffic, and a caller's data can be erased", async ({ tenant, user }) => {
  await tenant.refuse();
  await expect.poll(() => tenant.call("GET", "/stats/callers")).toMatchObject({ callers: [{ refused: 1 }] });
  await expect.poll(() => tenant.call("GET", "/stats/summary")).toMatchObject({ requests: 11 });
  const { page } = await user("operator");
  await page.goto("/traffic");
  await expect(row(page, tenant.slug).getByRole("cell")).toHaveText(["11", "1", "0", "9.1%", ""]);
  await link(page, tenant.slug).click();
  await link(page, "Refused callers").click();
  await link(page, "198.51.100.7").click();
  await button(page, "Erase").click();
  await submit(page, "Erase for good");
  await link(page, "Traffic").click();
  await link(page, "Refused callers").click();
  await expect(page.getByText("Nobody was refused")).toBeVisible();

  await go(page, "Settings");
  await button(page, "Erase all traffic data").click();
  await submit(page, "Erase");
  await go(page, "Traffic");
  await expect(page.getByText("No requests in this period")).toBeVisible();
});

test("the CSV of the requests adds up to the chart, whatever rules applied", async ({ tenant, user }) => {
  await tenant.call("PUT", "/rules/all", { key: [], limit: 1000, window: "1h" });
  await tenant.refuse();
  const { page } = await user("viewer");
  await page.goto(tenant.page("/traffic"));
  await expect(button(page, "Refused 1")).toBeVisible();
  const [header, ...rows] = (await download(page, link(page, "CSV").first())).trim().split("\n");
  expect(header).toContain("time,allowed,refused");
  expect(rows.reduce((allowed, line) => allowed + Number(line.split(",")[1]), 0)).toBe(10);
});
