// Sends requests to the server, with this tab's login.

import { deadline } from "./pace.js";
import { encodePath } from "./path.js";

/** @typedef {{name: string, authorization: string}} Login */
/** @typedef {Record<string, string | number | bigint | boolean | undefined>} Query */

const DEFAULT_TIMEOUT = 30_000;

export class Failure extends Error {
  /** @param {string} code @param {string} message @param {number} status 0 if the server has not answered. */
  constructor(code, message, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
    /** @type {Zxid | null} The member's last zxid, if the response gave it. */
    this.zxid = null;
  }

  /** Whether logging in as someone else might make the request succeed. */
  get denied() {
    return this.status === 401 || this.code === "NoAuth" || this.code === "RemoteAccessDenied";
  }

  /** Whether the failure is likely to be temporary. Views keep showing their last data meanwhile. */
  get temporary() {
    return this.status === 0 || this.status === 503;
  }
}

/**
 * Resolves with the Failure instead of throwing it. Other errors are still thrown.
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
 * Builds the URL of an API route. The URL is relative, so that a proxy can serve the page under a prefix.
 * @param {string} route @param {string} path @param {Query} query
 */
export function urlOf(route, path, query) {
  const pairs = Object.entries({ ...query, read_only: true })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return `v1/${route}${encodePath(path)}?${pairs.join("&")}`;
}

/**
 * Resolves with a successful response, whose body may still be arriving. Throws a Failure for any other response.
 * @param {string} url @param {AbortSignal} signal @param {{method?: string, login?: Login | null}} options
 */
export async function open(url, signal, { method = "GET", login = currentLogin() } = {}) {
  const headers = new Headers(login ? { Authorization: login.authorization } : {});
  const response = await fetch(url, { method, headers, signal, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  // An error from a proxy may not be JSON, or may be JSON without our fields.
  const complaint = await response.json().catch(unreachable);
  const { error = "Error", message = `the answer has the status ${response.status}` } = complaint;
  throw Object.assign(new Failure(error, message, response.status), { zxid: response.headers.get("Rookery-Zxid") });
}

/** @returns {never} */
function unreachable() {
  throw new Failure("Unreachable", "the server does not answer");
}

/**
 * Resolves with the whole body of a successful response, and throws a Failure otherwise.
 * @param {string} url @param {AbortSignal} signal
 * @param {{method?: string, login?: Login | null, timeout?: number}} options
 */
export async function send(url, signal, options = {}) {
  const limit = deadline(options.timeout ?? DEFAULT_TIMEOUT, signal);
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
