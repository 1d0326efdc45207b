// Calls to the bench, and messages to the user.

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function ask(address, method = "GET", body = undefined) {
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  // A page that was opened with its password in the address may not fetch a relative one.
  const options = { method, body: sent, headers: { "X-Pockmark": "1" } };
  if (typeof sent === "string") options.headers["Content-Type"] = "application/json";
  const response = await fetch(location.origin + address, options).catch(() => {
    throw new Refused(0, "The bench does not answer. Is pockmark still running?");
  });
  if (response.ok) return response;
  if (response.status === 413) throw new Refused(413, "That is too large for the bench.");
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Refused(response.status, isJson ? (await response.json()).error : await response.text());
}

// Bad news stays until it is clicked.
export function toast(text, isBad = false) {
  const line = document.createElement("p");
  line.textContent = text;
  line.classList.toggle("bad", isBad);
  line.onclick = () => line.remove();
  const shown = document.querySelector("#toasts");
  [...shown.children].find((other) => other.textContent === text)?.remove();
  shown.append(line);
  if (!isBad) setTimeout(() => line.remove(), 3000);
  return line;
}

export const changePhoto = (id, change) => ask(`/api/photos/${id}`, "PATCH", change);
export const fields = (form) => Object.fromEntries(new FormData(form));
export const isTyping = (event) => event.target.matches("input, select, textarea");

addEventListener("unhandledrejection", (event) => toast(event.reason.message, true));
