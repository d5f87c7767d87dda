// Solves Tidegate's ALTCHA challenges (version 2, PBKDF2/SHA-256) with WebCrypto, which browsers
// offer on HTTPS and on localhost.

/**
 * @typedef {object} Work
 * @property {{nonce: string, salt: string, cost: number, keyLength: number, keyPrefix: string}} parameters
 * @property {string} signature
 */

const TRIES_AT_ONCE = 32;

/** @param {string} hex */
const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** @param {ArrayBuffer} bytes */
const toHex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * @param {Work} challenge The `challenge` of a refusal.
 * @returns {Promise<string>} The `challenge_response` to send.
 */
export async function solve({ parameters, signature }) {
  const algorithm = { name: "PBKDF2", hash: "SHA-256", salt: fromHex(parameters.salt), iterations: parameters.cost };
  /** @param {number} counter */
  const derive = async (counter) => {
    const password = fromHex(parameters.nonce + counter.toString(16).padStart(8, "0"));
    const key = await crypto.subtle.importKey("raw", password, "PBKDF2", false, ["deriveBits"]);
    return { counter, derivedKey: toHex(await crypto.subtle.deriveBits(algorithm, key, 8 * parameters.keyLength)) };
  };
  for (let first = 0; ; first += TRIES_AT_ONCE) {
    const tries = await Promise.all(Array.from({ length: TRIES_AT_ONCE }, (_, nth) => derive(first + nth)));
    const solution = tries.find(({ derivedKey }) => derivedKey.startsWith(parameters.keyPrefix));
    if (solution) return btoa(JSON.stringify({ challenge: { parameters, signature }, solution }));
  }
}
