import { expect, onTestFinished } from 'vitest';
import { HANG_UP, startServer } from '../servers.js';
import { breaches } from './contracts.js';

export const notFound = { status: 404, body: { detail: 'Not found' } };
export const tooMany = (seconds) => () => ({ status: 429, headers: { 'retry-after': String(seconds) } });
/** With this failure, the request is carried out but its reply never arrives. */
export const losesReply = (carryOut) => carryOut() && HANG_UP;

/**
 * Starts a stateful mock of a platform on loopback. `routes` maps `METHOD /path/:id` to handlers. `mistakes` collects the
 * requests that the real service would silently mishandle, or that its OpenAPI document forbids. Any fails the test.
 */
export async function startStandIn(platform, { prefix, pathOf, refusal, routes, state }) {
  const table = Object.entries(routes).map(([route, handle]) => [
    new RegExp(`^${route.replace(/:\w+/g, '([^/]+)')}$`),
    handle,
  ]);
  const scripted = [];
  const calls = [];
  const server = await startServer(async (request) => {
    const { pathname, searchParams: query } = new URL(request.url, 'http://localhost');
    const path = pathOf(pathname);
    const route = `${request.method} ${path.replace(prefix, '')}`;
    const call = { ...request, route, path, query };
    calls.push(call);
    state.mistakes.push(...breaches(platform, call));
    const carryOut = () => {
      const [pattern, handle] = table.find(([each]) => each.test(route)) ?? [];
      return refusal(call) ?? handle?.(call, ...pattern.exec(route).slice(1).map(decodeURIComponent)) ?? notFound;
    };
    const at = scripted.findIndex(({ pattern }) => pattern.test(route));
    const reply = await (at < 0 ? carryOut() : scripted.splice(at, 1)[0].failure(carryOut, call));
    return { ...reply, headers: { 'content-type': 'application/json', ...reply.headers } };
  });
  onTestFinished(() => expect(state.mistakes).toEqual([]));
  return Object.assign(state, server, {
    calls: (pattern = /./) => calls.filter(({ route }) => pattern.test(route)),
    /** Each failure answers one of the next matching requests, and is passed a function that carries the request out. */
    next(pattern, ...failures) {
      scripted.push(...failures.map((failure) => ({ pattern, failure })));
    },
    faultsLeft: () => scripted.length,
  });
}

/** Returns a filter for the records that match the query on these keys. A key that the query lacks matches any record. */
export const matching =
  (query, ...keys) =>
  (record) =>
    keys.every(
      (key) =>
        !query.has(key) ||
        query
          .getAll(key)
          .flatMap((each) => [each, ...each.split(',')])
          .includes(record[key]),
    );

/** Returns the last version of each record that was written at or before `time`. */
export function asOf(versions, time) {
  const visible = versions.filter(({ writtenAt }) => !time || Date.parse(writtenAt) <= Date.parse(time));
  return [...new Map(visible.map(({ writtenAt: _, ...record }) => [record.id, record])).values()];
}
