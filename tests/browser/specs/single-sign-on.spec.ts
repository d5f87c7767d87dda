import { alert, button } from "../support/actions.ts";
import { expect, test } from "../support/fixtures.ts";
import { CLIENT_ID, startProvider } from "../support/identity-provider.ts";
import { startServer } from "../support/server.ts";
import { call } from "../support/tenant.ts";

const BUTTON = "Continue with single sign-on";

test("single sign-on leads to the page that was asked for, or says why not", async ({ visitor }) => {
  let email = "stranger@example.com";
  await using provider = await startProvider(() => email);
  await using server = await startServer("--oidc-issuer", provider.url, "--oidc-client-id", CLIENT_ID);
  await call(server, "POST", "/users", { email: "known@example.com", operator: true });
  const page = await visitor();

  await page.goto(`${server.url}/users`);
  await button(page, BUTTON).click();
  await expect(alert(page)).toContainText("There is no active account for your email address.");

  email = "known@example.com";
  await page.goto(`${server.url}/users`);
  await button(page, BUTTON).click();
  await expect(page.getByRole("heading", { name: "Users", level: 1 })).toBeVisible();
  await expect(page.getByRole("link", { name: email })).toBeVisible();
});
