// Sends the form and, if the answer is a challenge, solves it and sends the form again.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const button = /** @type {HTMLButtonElement} */ (form.querySelector("button"));
const notice = /** @type {HTMLElement} */ (form.querySelector("[role=status]"));

const SOLVER = "/public/solver.js";
/** A challenge may be followed by a harder one, if failures have mounted meanwhile. */
const MAX_CHALLENGES = 3;

/** @param {URLSearchParams} fields */
async function signIn(fields) {
  for (let solved = 0; ; solved++) {
    const answer = await (await fetch(form.action, { method: "POST", body: fields })).json();
    if (!answer.challenge || solved === MAX_CHALLENGES) return answer.detail;
    notice.textContent = "Checking your browser…";
    const { solve } = await import(SOLVER);
    fields.set("altcha", await solve(answer.challenge));
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new URLSearchParams({ email: form.email.value, password: form.password.value });
  button.disabled = true;
  notice.textContent = "Signing in…";
  notice.textContent = await signIn(fields).catch(() => "Signing in did not work. Please try again.");
  button.disabled = false;
});
