import { createHmac } from "node:crypto";
import { button, field, go, link, revealed, row, submit } from "../support/actions.ts";
import { expect, test } from "../support/fixtures.ts";
import { startSite } from "../support/web.ts";

test("an attack shows in the sidebar, and its alert is read, acknowledged and accepted", async ({ tenant, user }) => {
  await tenant.call("PUT", "/policy", { logins: [{ name: "password", spike: { action: "challenge" } }] });
  const { page, email } = await user("editor");
  await page.goto(tenant.page("/alerts"));
  await expect(page.getByText("No alerts")).toBeVisible();
  await tenant.spray();
  await expect(link(page, "Alerts 1 open")).toBeVisible();

  await row(page, "password").getByRole("link").click();
  await expect(field(page, "Timeline").getByRole("link", { name: "version 2" })).toBeVisible();
  await link(page, "See the login").click();
  await expect(page.getByText("Failures spiked")).toBeVisible();
  await page.goBack();

  await button(page, "Acknowledge").click();
  await submit(page, "Confirm", { Comment: "A load test of <b>ours</b>" });
  const entry = field(page, "Timeline").getByRole("listitem").filter({ hasText: "A load test of <b>ours</b>" });
  await expect(entry).toContainText(email);
  await button(page, "Accept as normal").click();
  await submit(page, "Confirm");
  await expect(link(page, "Alerts")).toBeVisible();

  await go(page, "Alerts");
  await expect(row(page, "password")).toContainText("Accepted");
  await button(page, "Open").click();
  await expect(page.getByText("No open alerts")).toBeVisible();
});

test("a webhook's secret is shown once and verifies its test, and a failure says why", async ({ tenant, user }) => {
  let status = 204;
  await using receiver = await startSite((_, response) => response.writeHead(status).end());
  const { page } = await user("admin");
  await page.goto(tenant.page("/webhooks"));
  await button(page, "Add a webhook").click();
  await button(page, "Login failures").click();
  await submit(page, "Save", { Name: "pager", URL: `${receiver.url}/private-path` });
  const secret = await revealed(page, "Signing secret");
  await expect(row(page, "pager")).toContainText("Login failures");
  await expect(row(page, "pager")).not.toContainText("private-path");

  await button(page, "Edit pager").click();
  await button(page, "Login failures").click();
  await submit(page, "Save");
  await expect(row(page, "pager")).toContainText("All");

  await button(page, "Deliveries to pager").click();
  await button(page, "Send a test").click();
  await expect(row(page, "webhook.test")).toContainText("Delivered");
  const { url, headers = {}, body } = receiver.received[0] ?? {};
  const signed = [headers["webhook-id"], headers["webhook-timestamp"], body].join(".");
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  expect(headers["webhook-signature"]).toBe(`v1,${createHmac("sha256", key).update(signed).digest("base64")}`);
  expect(url?.pathname).toBe("/private-path");

  status = 500;
  await button(page, "Send a test").click();
  await expect(page.getByRole("alert")).toContainText(/The test did not arrive.*500/);
  await button(page, "Close").click();
  await button(page, "Delete pager").click();
  await submit(page, "Delete");
  await expect(page.getByText("No webhooks")).toBeVisible();
});
