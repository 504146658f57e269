// Requests to the server, with the token in their header.

import { session } from "./session.js";
import { sleep } from "./timing.js";

export const UNAVAILABLE = [502, 503, 504];
const NO_ANSWER = "The server does not answer.";
export const RETRY_SECONDS = 1.5;

export class Refusal extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? `The server answered ${status}.`);
    this.status = status;
    /** Each has a dotted `field` and a `message`. */
    this.errors = problem?.errors ?? [];
  }
}

export const noAnswer = () => new Refusal(503, { detail: NO_ANSWER });

/** Relative to the page, so that a proxy may serve it under a prefix. */
export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  return `.${path}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** The error for a failed reply. If the session's token was rejected, the session ends. */
export function refusal(status, problem, token) {
  if (status === 401 && token && token === session.token) {
    session.end("Your token no longer works. Sign in again.");
  }
  return new Refusal(status, problem);
}

async function attempt(method, path, { query, body, signal, headers, token = session.token }) {
  const response = await fetch(address(path, query), {
    method,
    signal,
    cache: "no-store",
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch(() => {
    signal?.throwIfAborted();
    throw noAnswer();
  });
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null), token);
}

let retrying = 0;

function countRetrying(change, cause) {
  const banner = document.querySelector("#offline");
  retrying += change;
  banner.hidden = !retrying;
  if (cause) banner.textContent = `${cause} Trying again…`;
}

/** A GET with a signal is retried until the server answers or the signal aborts. */
export async function request(method, path, options = {}) {
  let waits = false;
  try {
    for (;;) {
      try {
        return await attempt(method, path, options);
      } catch (error) {
        const passing = UNAVAILABLE.includes(error.status) || error.status === 429;
        if (!(passing && method === "GET" && options.signal)) throw error;
        if (!waits) countRetrying(+1, error.status === 429 ? "The server is busy." : NO_ANSWER);
        waits = true;
      }
      await sleep(RETRY_SECONDS, options.signal);
    }
  } finally {
    if (waits) countRetrying(-1);
  }
}

export async function get(path, options = {}) {
  const response = await request("GET", path, options);
  try {
    return await response.json();
  } catch (error) {
    // A TypeError says that the connection was lost in the middle of its reply.
    if (error instanceof TypeError && options.signal) return get(path, options);
    throw error;
  }
}

export const post = async (path, body, options) =>
  (await request("POST", path, { ...options, body })).json();

export async function patch(path, body) {
  const response = await request("PATCH", path, { body });
  // The reply is not needed, and a streamed one holds all the points of a large sweep.
  if (!response.headers.has("Content-Length")) await response.body.cancel();
}

export const remove = (path) => request("DELETE", path);

let formsOnce;
/** The schemas and presets. They change only with the server's version. */
export const loadForms = async (signal) => (formsOnce ??= await get("/v1/forms", { signal }));
