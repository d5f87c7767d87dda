import { alert, button } from "../support/actions.ts";
import { expect, test } from "../support/fixtures.ts";
import { CLIENT, startProvider } from "../support/identity-provider.ts";
import { startServer } from "../support/server.ts";
import { call } from "../support/tenant.ts";

test("single sign-on leads to the page that was asked for, or says why not", async ({ visitor }) => {
  await using provider = await startProvider();
  const client = ["--oidc-client-id", CLIENT.client_id, "--oidc-client-secret", CLIENT.client_secret];
  await using server = await startServer("--oidc-issuer", provider.url, ...client);
  provider.register(server.url);
  const addOperator = (email: string) => call<{ url: string }>(server, "POST", "/users", { email, operator: true });
  const signIn = async (email: string, from = `${server.url}/users`) => {
    const page = await visitor();
    await page.goto(from);
    await button(page, "Continue with single sign-on").click();
    await page.locator("[name=login]").fill(email);
    await page.locator("[name=password]").fill("any");
    await button(page, "Sign-in").click();
    await button(page, "Continue").click();
    return page;
  };

  await expect(alert(await signIn("stranger@example.com"))).toContainText("There is no active account");

  await addOperator("known@example.com");
  const page = await signIn("known@example.com");
  await expect(page.getByRole("heading", { name: "Users", level: 1 })).toBeVisible();
  await expect(page.getByRole("link", { name: "known@example.com" })).toBeVisible();

  const link = await addOperator("unverified@example.net");
  await expect(alert(await signIn("unverified@example.net"))).toContainText("has not vouched for your email address");
  const linked = await signIn("unverified@example.net", link.url);
  await expect(linked.getByRole("link", { name: "unverified@example.net" })).toBeVisible();
});
