// The challenge page. It has to be self-contained, so page.rs puts the solver in place of its import.

import { solve } from "./solver.js";

/** @param {string} selector */
const element = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @type {{
 *   challenge: import("./solver.js").Work & {site_key?: string},
 *   widget: {script: string, class: string} | null,
 *   answerAt: string,
 *   refused: boolean,
 * }}
 */
const task = JSON.parse(element("#task").textContent ?? "");

const LAST_ANSWER = "tidegate-answered";
const TOO_SOON_MS = 10_000;

/** @param {string} text */
function say(text) {
  element("#status").textContent = text;
}

/** @param {string} response */
function answer(response) {
  sessionStorage.setItem(LAST_ANSWER, String(Date.now()));
  location.replace(`${task.answerAt}&response=${encodeURIComponent(response)}`);
}

/**
 * A wrong site key shows only here, in the browser. The code is for whoever the visitor tells.
 * @param {string} [code]
 */
function widgetFailed(code) {
  const reason = code ? ` (error ${code})` : "";
  say(`The check is not working${reason}. If reloading does not help, please tell this site's owner.`);
}

async function start() {
  element("button").hidden = true;
  if (task.widget) {
    say("Please complete this check to go on.");
    Object.assign(window, { answer, widgetFailed });
    element("#widget").className = task.widget.class;
    const settings = { sitekey: task.challenge.site_key, callback: "answer", errorCallback: "widgetFailed" };
    Object.assign(element("#widget").dataset, settings);
    const onerror = () => say("The check could not be loaded. Something may be blocking it.");
    document.head.append(Object.assign(document.createElement("script"), { src: task.widget.script, onerror }));
  } else if (isSecureContext) {
    say("This takes a moment. You will be sent on when it is done.");
    answer(await solve(task.challenge));
  } else {
    say("The check works only over HTTPS.");
  }
}

if (!navigator.cookieEnabled) {
  say("The check needs cookies. Please allow them for this site and reload this page.");
} else if (task.refused || Date.now() - Number(sessionStorage.getItem(LAST_ANSWER)) < TOO_SOON_MS) {
  // Going on by itself could make an endless loop.
  const causes =
    task.refused && task.widget
      ? "If that happens again, the fault may be this site's; please tell its owner."
      : "Your address may have changed, or cookies may be blocked.";
  say(`The check did not go through. ${causes}`);
  Object.assign(element("button"), { hidden: false, onclick: start });
} else {
  await start();
}
