import type { Attributes, Span } from '@opentelemetry/api';
import { STATUS_ERROR } from '../model/span.js';
import type { Host } from './host.js';

/** The scope of evalcol's spans about itself. The intake leaves these out, so that they cannot make more. */
export const OWN_SCOPE = 'evalcol.self';

/** Does the work in a span, if the host has a tracer. Neither attributes nor status may hold a trace's text. */
export async function traced<Result>(
  { tracer }: Host,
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
