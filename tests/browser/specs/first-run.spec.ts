import { button, field, go, link, publish, row, setLimit, signIn, submit } from "../support/actions.ts";
import { expect, test } from "../support/fixtures.ts";
import { Tenant, unique } from "../support/tenant.ts";

test("the printed password signs in, and a lowered limit refuses traffic that then shows on the chart", async ({
  server,
  tenant,
  visitor,
}) => {
  const [, email = "", password = ""] = /(\S+@\S+)[^]*?Password:?\s+(\S+)/i.exec(server.output()) ?? [];
  const page = await visitor();
  await page.goto(tenant.page("/policy"));
  await signIn(page, email, password);

  await setLimit(page, "auth", 2);
  await publish(page);
  await go(page, "Traffic");
  await expect(page.getByText("No requests in this period")).toBeVisible();
  expect(await tenant.check(5)).toEqual([200, 200, 429, 429, 429]);

  await expect(page.getByRole("list", { name: "Legend" }).first().getByRole("button")).toHaveText([
    "Allowed 2",
    "Refused 3",
  ]);
  await expect(button(page, "auth 3")).toBeVisible();
  await expect(row(page, "auth").getByRole("cell")).toHaveText(["2", "3", "0", "60%"]);

  await page.getByRole("group", { name: "Requests over time" }).press("ArrowLeft");
  await expect(page.locator(".tooltip")).toContainText("Allowed");
  await button(page, "Endpoint").click();
  await button(page, "/auth/*").click();
  await expect(page).toHaveURL(/route=/);
  await page.reload();
  await expect(button(page, "Endpoint: /auth/*")).toBeVisible();
});

test("a new tenant starts from a template, and the call on its connect page works", async ({ server, user }) => {
  const { page } = await user("operator");
  const tenant = new Tenant(server, unique("blog"));
  await page.goto("/tenants");
  await button(page, "New tenant").click();
  await submit(page, "Create", { Name: tenant.slug.replace("-", " "), "Start from": ["Layered"] });
  await expect(page).toHaveURL(tenant.page("/connect"));

  await button(page, "Create a check key").click();
  const call = field(page, "The command");
  await expect(call).not.toContainText("YOUR_KEY");
  const [, url = "", key = "", body] =
    /curl -i (\S+)[^]*Bearer ([^']+)'[^]*-d '(.*)'/.exec(await call.innerText()) ?? [];
  const headers = { authorization: `Bearer ${await tenant.ready(key)}`, "content-type": "application/json" };
  const answer = await fetch(url, { method: "POST", headers, body });
  expect(await answer.json()).toMatchObject({ allowed: true, rule: "per-ip", remaining: 99 });

  await link(page, "tune the policy").click();
  await expect(link(page, "per-user-endpoint")).toBeVisible();
});
