// Calls to the service. A refusal becomes an Error whose message is the problem's `detail`.

const UNREACHABLE = "The service did not answer. Check that it is running, and try again.";

/** A label may be an integer too long for a JavaScript number; it then stays as it was written. */
function exact(_, value, { source = "" } = {}) {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? source : value;
}

function outcome(status, text) {
  if (status < 400) return text ? JSON.parse(text, exact) : null;
  if (status === 401) throw new Error("You are signed out. Reload the page to sign in again.");
  // A proxy's refusal is no problem document.
  const detail = text.startsWith("{") && JSON.parse(text).detail;
  throw new Error(detail || `The service answered with the status ${status}.`);
}

export async function call(method, url, body) {
  const options = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(url, options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  return outcome(reply.status, await reply.text());
}

/** POST a file or a form. Unlike `fetch`, this can say what share has been sent. */
export async function send(url, body, onProgress) {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = resolve;
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.open("POST", url);
    request.send(body);
  });
  return outcome(request.status, request.responseText);
}

/** The command that makes the same POST from a shell. */
export function asCurl(url, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = "keyed" in document.body.dataset ? ['-H "Authorization: Bearer $TENFOLD_API_KEY"'] : [];
  const parts = [...key, "-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(body))}`];
  return [`curl ${quoted(location.origin + url)}`, ...parts].join(" \\\n  ");
}
