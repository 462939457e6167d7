import { dig } from '../../lib/json.js';
import type { Reply, Ticket } from './scripted-model.js';

const MAX_STEPS = 40;
const STEP_MS = 150;

const again = (step: number): Reply => ({
  tool: 'lookup_order',
  arguments: { order_id: 'A-100' },
  tokens: [12_000 + 2000 * step, 20],
  takesMs: STEP_MS,
});

/** The model asks for the same order again and again, and its prompt grows each time. */
export const RUNAWAY: Ticket = {
  question: 'Keep checking until A-100 ships.',
  isOpenEnded: true,
  replies: Array.from({ length: MAX_STEPS }, (_, step) => again(step)),
};

/** Asks the admin API whether this run is over its budget, as any agent can between steps. */
export async function isOverBudget(admin: string, traceId: string): Promise<boolean> {
  const reply = await fetch(`${admin}/budgets/per_run?key=${traceId}`);
  return dig(await reply.json(), 'over') === true;
}
