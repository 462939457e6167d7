import type { Attributes, Span } from '@opentelemetry/api';
import { STATUS_ERROR } from '../model/span.js';
import type { Host } from './host.js';

/** The scope of evalcol's spans about itself. They are never scored, or scoring would feed itself. */
export const OWN_SCOPE = 'evalcol.self';

/** Runs `work` in a span, if there is a tracer. The span must not hold any text from the agent's traces. */
export async function traced<Result>(
  { tracer }: Pick<Host, 'tracer'>,
  name: string,
  attributes: Attributes,
  work: (span: Span | undefined) => Promise<Result>,
): Promise<Result> {
  const span = tracer?.startSpan(name, { attributes, root: true });
  try {
    return await work(span);
  } catch (error) {
    span?.setStatus({ code: STATUS_ERROR });
    throw error;
  } finally {
    span?.end();
  }
}
