import { z } from 'zod';
import { parseContext } from '../component/parse-context.js';
import type { RetryPolicy } from '../http/api.js';
import { systemClock } from '../lib/clock.js';
import { SetupError } from '../lib/errors.js';
import { asFields, isFields } from '../lib/json.js';

/** The retry policy of commands and library clients. Six retries outlast a rate limit's one-minute window. */
export const DEFAULT_RETRY_POLICY: RetryPolicy = { clock: systemClock, timeout: 60_000, retries: 6 };

/** Options for creating a client. Omitted connection settings come from the platform's environment variables. */
export type ClientOptions<Shape> = { readonly [Key in Exclude<keyof Shape, 'headers'>]?: string | undefined } & {
  readonly headers?: Readonly<Record<string, string>>;
} & Partial<Omit<RetryPolicy, 'onRetry'>>;

export function readClientOptions<Shape extends z.ZodRawShape>(shape: Shape, options: Partial<RetryPolicy>) {
  const {
    clock = DEFAULT_RETRY_POLICY.clock,
    timeout = DEFAULT_RETRY_POLICY.timeout,
    retries = DEFAULT_RETRY_POLICY.retries,
    ...given
  } = options;
  const { data, error } = z.strictObject(shape).safeParse(given);
  if (error) throw new SetupError(error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('\n'));
  return [data, { clock, timeout, retries }] as const;
}

/**
 * The schema of a config block that reads from a platform. The block inherits the connection settings of the first
 * exporter of that type, unless it names another endpoint: one host must never receive the keys of another.
 */
export function withExporterConnection<Connection extends z.ZodRawShape, Own extends z.ZodRawShape>(
  type: string,
  connection: Connection,
  own: Own,
) {
  return z.preprocess(
    (given) => {
      const [, exporter] = Object.entries(parseContext().exporters).find(([id]) => id.split('/')[0] === type) ?? [];
      const shared = Object.entries(asFields(exporter) ?? {}).filter(([key]) => Object.hasOwn(connection, key));
      const isSameHost = isFields(given) && (given.endpoint == null || given.endpoint === asFields(exporter)?.endpoint);
      return isSameHost ? { ...Object.fromEntries(shared), ...given } : given;
    },
    z.strictObject({ ...own, ...connection }),
  );
}
