import { setTimeout as sleep } from 'node:timers/promises';
import { payload, request } from '../otlp.js';
import { sender } from '../service.js';
import { agent, asks, llm, says, tool, toolResult, traceId, user } from '../spans.js';
import { dice } from './scale.js';

export const TENANTS = ['north', 'south', 'east'];
const TRACES_PER_GROUP = 4;

/** Builds the run with this number: its spans in the order that they end, and its expected row and cost. */
export function runNumber(trace) {
  const { below, pick } = dice('run', trace);
  const [tenant, question, answer] = [pick(TENANTS), user(`Refund A-${trace}.`), `Refunded A-${trace}.`];
  const [first, second] = [0, 1].map(() => [1 + below(3000), 1 + below(300)]);
  const call = asks(['c1', 'issue_refund', { order_id: `A-${trace}` }]);
  const usage = { input_tokens: first[0] + second[0], output_tokens: first[1] + second[1] };
  return {
    id: traceId(trace),
    tenant,
    nanodollars: 2000 * usage.input_tokens + 10_000 * usage.output_tokens,
    row: { input: question.content, output: answer, llm_calls: 2, tools: ['issue_refund'], flags: [], ...usage },
    spans: [
      llm(2, { trace, prompt: [question], reply: call, tokens: first }),
      tool(3, 'issue_refund', { trace, input: { order_id: `A-${trace}` }, output: 'ok' }),
      llm(4, { trace, prompt: [question, call, toolResult('c1', 'ok')], reply: says(answer), tokens: second }),
      // The tenant is known only from the last span, so each bill is corrected.
      agent(1, { trace, input: question.content, output: answer, attributes: { 'tenant.id': tenant } }),
    ],
  };
}

export const runsFrom = (first, count) => Array.from({ length: count }, (_, index) => runNumber(first + index));

/**
 * Starts senders of numbered runs. Like an OTLP exporter, each retries a request until it gets a 200. Every run is split
 * between two requests, so there are always open traces. `target` returns the address to try next, or a promise of it.
 */
export function startSenders(target, { senders = 4, runs: limit = Infinity, pause = 0 } = {}) {
  const acknowledged = [];
  const replies = { accepted: 0, refused: 0, unanswered: 0 };
  let [begun, isFinishing] = [0, false];

  async function deliver(body) {
    for (;;) {
      const reply = await sender(await target())
        .post(body)
        .catch(() => undefined);
      const text = await reply?.text().catch(() => '');
      if (reply?.status === 200) return void replies.accepted++;
      if (reply && reply.status !== 503) throw new Error(`A sender would drop its spans: ${reply.status} ${text}`);
      replies[reply ? 'refused' : 'unanswered']++;
      await sleep(reply ? 100 : 10);
    }
  }

  async function send(number) {
    const { pick } = dice('sender', number);
    for (let open = []; ; await sleep(pause)) {
      const fresh = runsFrom(begun + 1, isFinishing ? 0 : Math.min(TRACES_PER_GROUP, limit - begun));
      begun += fresh.length;
      const spans = [
        ...open.flatMap(({ spans }) => spans.slice(2)),
        ...fresh.flatMap(({ spans }) => spans.slice(0, 2)),
      ];
      if (spans.length === 0) return;
      await deliver(payload(request(spans), pick(['protobuf', 'json'])));
      acknowledged.push(...open.map(({ spans: _, ...run }) => run));
      open = fresh;
    }
  }

  const done = Promise.all(Array.from({ length: senders }, (_, number) => send(number))).then(() => acknowledged);
  return {
    replies,
    /** Resolves to the acknowledged runs, once the limit of `runs` is reached. */
    done,
    /** Starts no more runs, and resolves to the acknowledged ones once those in flight are complete. */
    finish() {
      isFinishing = true;
      return done;
    },
  };
}
