import { z } from 'zod';
import { excerpt } from '../../../evaluators/findings.js';
import { NoReply, send, textOf } from '../../../http/request.js';
import { extraHeaders, httpUrl, revealHeaders } from '../../../http/settings.js';
import { SetupError } from '../../../lib/errors.js';
import { stringifyJson } from '../../../lib/exact-json.js';
import { parseJson } from '../../../lib/json.js';
import { answerIn, type StartTarget } from './target.js';

const settings = z.object({ url: httpUrl, headers: extraHeaders });

/** Posts the inputs to a server as JSON. A request is never retried. */
export function httpTarget(given: z.input<typeof settings>): StartTarget {
  const { data, error } = settings.safeParse(given);
  if (error) throw new SetupError(error.issues.map(({ path, message }) => `${String(path[0])}: ${message}`).join('\n'));
  return async ({ host, timeout }) => ({
    exportsLate: true,
    advice:
      'Have it follow the traceparent header, and give --listen the address that it exports to, such as localhost:4318',
    async call(inputs, { traceparent, otlp_endpoint, example_id, database }) {
      const headers = {
        ...revealHeaders(data.headers),
        traceparent,
        'evalcol-otlp-endpoint': otlp_endpoint,
        'evalcol-example-id': encodeURIComponent(example_id),
        ...(database && { 'evalcol-database': encodeURIComponent(database) }),
      };
      try {
        const reply = await send(
          { url: new URL(data.url.reveal()), headers, body: stringifyJson(inputs) },
          host.clock,
          timeout,
        );
        if (reply.status < 200 || reply.status >= 300)
          return { error: `the agent answered HTTP ${reply.status}: ${excerpt(textOf(reply), 300)}` };
        const text = textOf(reply);
        const isJson = String(reply.headers['content-type']).includes('json');
        return { returned: (isJson ? parseJson(text) : undefined) ?? answerIn(text) };
      } catch (failure) {
        if (!(failure instanceof NoReply)) throw failure;
        return { error: `the agent gave ${failure.message}`, lacksSpans: failure.mayHaveArrived };
      }
    },
  });
}
