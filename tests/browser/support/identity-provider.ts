import { generateKeyPairSync, sign } from "node:crypto";
import { type Site, startSite } from "./web.ts";

export const CLIENT_ID = "tidegate";

/** An OpenID Connect provider that vouches, without asking, for whoever `email` names at the time. */
export function startProvider(email: () => string): Promise<Site> {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const token = (claims: object) => {
    const signed = [{ alg: "RS256", kid: "k" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  };
  return startSite(({ url, body }, response) => {
    const json = (value: object) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
    const asked = (name: string) => url.searchParams.get(name) ?? "";
    const now = Math.floor(Date.now() / 1000);
    switch (url.pathname) {
      case "/authorize": {
        // The code carries the nonce to the token.
        const query = new URLSearchParams({ code: asked("nonce"), state: asked("state") });
        return response.writeHead(302, { location: `${asked("redirect_uri")}?${query.toString()}` }).end();
      }
      case "/token": {
        const person = { sub: email(), email: email(), email_verified: true };
        const nonce = new URLSearchParams(body).get("code");
        const id_token = token({ iss: url.origin, aud: CLIENT_ID, iat: now, exp: now + 600, nonce, ...person });
        return json({ access_token: "unused", token_type: "Bearer", id_token });
      }
      case "/keys":
        return json({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "k" }] });
      default:
        return json({
          issuer: url.origin,
          authorization_endpoint: `${url.origin}/authorize`,
          token_endpoint: `${url.origin}/token`,
          jwks_uri: `${url.origin}/keys`,
          response_types_supported: ["code"],
          subject_types_supported: ["public"],
          id_token_signing_alg_values_supported: ["RS256"],
        });
    }
  });
}
