// Requests to the server, with the login of this tab.

import { deadline } from "./pace.js";
import { encodePath } from "./path.js";

/** @typedef {{name: string, authorization: string}} Login */
/** @typedef {Record<string, string | number | bigint | boolean | undefined>} Query */

const PATIENCE = 30_000;

export class Failure extends Error {
  /** @param {string} code @param {string} message @param {number} status 0 if the server has not answered. */
  constructor(code, message, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
    /** @type {Zxid | null} The member's last, if it says so. */
    this.zxid = null;
  }

  /** Another login may help. */
  get denied() {
    return this.status === 401 || this.code === "NoAuth" || this.code === "RemoteAccessDenied";
  }

  /** Time may help. Until then, what is on show is the best that is known. */
  get passing() {
    return this.status === 0 || this.status === 503;
  }
}

/**
 * Makes a failure a value.
 * @template T @param {Promise<T>} request @returns {Promise<T | Failure>}
 */
export function outcome(request) {
  return request.catch((error) => (error instanceof Failure ? error : Promise.reject(error)));
}

/** @returns {Login | null} */
export function currentLogin() {
  return JSON.parse(sessionStorage.getItem("login") ?? "null");
}

/** @param {Login | null} login */
export function keepLogin(login) {
  sessionStorage.setItem("login", JSON.stringify(login));
}

/**
 * Relative, so that a proxy may serve the page under a prefix.
 * @param {string} route @param {string} path @param {Query} query
 */
export function urlOf(route, path, query) {
  const pairs = Object.entries({ ...query, read_only: true })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return `v1/${route}${encodePath(path)}?${pairs.join("&")}`;
}

/**
 * Resolves with the body of a good answer, as it arrives, and throws a Failure otherwise.
 * @param {string} url @param {AbortSignal} signal @param {{method?: string, login?: Login | null}} options
 */
export async function open(url, signal, { method = "GET", login = currentLogin() } = {}) {
  const headers = new Headers(login ? { Authorization: login.authorization } : {});
  const response = await fetch(url, { method, headers, signal, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  // A proxy's complaint is no JSON, or JSON of its own.
  const complaint = await response.json().catch(unreachable);
  const { error = "Error", message = `the answer has the status ${response.status}` } = complaint;
  throw Object.assign(new Failure(error, message, response.status), { zxid: response.headers.get("Rookery-Zxid") });
}

/** @returns {never} */
function unreachable() {
  throw new Failure("Unreachable", "the server does not answer");
}

/**
 * The whole body of a good answer.
 * @param {string} url @param {AbortSignal} signal
 * @param {{method?: string, login?: Login | null, patience?: number}} options
 */
export async function send(url, signal, options = {}) {
  const limit = deadline(options.patience ?? PATIENCE, signal);
  try {
    return await (await open(url, limit.signal, options)).text().catch(unreachable);
  } finally {
    limit.end();
  }
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route @param {string} path Empty for a route that takes none.
 * @param {Query} query @param {AbortSignal} signal @param {Login | null} [login]
 * @returns {Promise<Answers[Route]>}
 */
export async function get(route, path, query, signal, login) {
  return JSON.parse(await send(urlOf(route, path, query), signal, { login }));
}
