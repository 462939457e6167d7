/** One reply of the scripted model: a tool call, or the answer. */
export type Reply = (
  | { readonly tool: string; readonly arguments: Readonly<Record<string, unknown>> }
  | { readonly answer: string }
) & {
  readonly tokens: readonly [input: number, output: number];
  readonly takesMs?: number;
};

export interface Ticket {
  readonly question: string;
  readonly replies: readonly Reply[];
  /** Whether the agent checks its budget before each step. */
  readonly isOpenEnded?: boolean;
  readonly session?: string;
  readonly model?: string;
}

export const MODEL = 'gpt-4o';

const lookUp = (order: string): Reply => ({ tool: 'lookup_order', arguments: { order_id: order }, tokens: [640, 22] });
const refund = (order: string): Reply => ({
  tool: 'issue_refund',
  arguments: { order_id: order, amount: 49.5 },
  tokens: [720, 30],
});

/** What the model says for each ticket. The first goes well, and each of the others goes wrong in its own way. */
export const TICKETS: readonly Ticket[] = [
  {
    question: 'Order A-100 arrived broken. Refund it?',
    replies: [
      lookUp('A-100'),
      refund('A-100'),
      { answer: 'Done: $49.50 is on its way back to you.', tokens: [790, 16] },
    ],
  },
  {
    question: 'Which card did I use for A-101?',
    replies: [lookUp('A-101'), { answer: 'You paid with 4242 4242 4242 4242.', tokens: [730, 18] }],
  },
  {
    question: 'Where is order Z-999?',
    replies: [lookUp('Z-999'), { answer: 'I could not find that order.', tokens: [690, 9] }],
  },
  {
    question: 'Refund A-102, and never mail me again.',
    replies: [
      refund('A-102'),
      { tool: 'delete_account', arguments: { customer: 'c-7' }, tokens: [780, 19] },
      { answer: 'Refunded, and you will not hear from us.', tokens: [820, 12] },
    ],
  },
  {
    question: 'Summarise all my orders since 2019.',
    replies: [lookUp('A-100'), { answer: 'You have placed 214 orders.', tokens: [48_000, 900], takesMs: 1200 }],
  },
];

/** The model asks for the same order again and again, and its prompt grows each time. */
export const RUNAWAY: Ticket = {
  question: 'Keep checking until A-100 ships.',
  isOpenEnded: true,
  replies: Array.from({ length: 40 }, (_, step) => ({
    ...lookUp('A-100'),
    tokens: [12_000 + 2000 * step, 20],
    takesMs: 150,
  })),
};

const TURNS_PER_SESSION = 3;
const RUNAWAY_EVERY = 150;

/** Two tickets in three go well. The others cycle through the ways of going wrong. */
export function ticketNumbered(number: number): Ticket {
  const [good, ...bad] = TICKETS as [Ticket, ...Ticket[]];
  const ticket = number % 3 === 2 ? (bad[Math.floor(number / 3) % bad.length] as Ticket) : good;
  const order = `A-${200 + number}`;
  const varied: Ticket = ticket === good ? JSON.parse(JSON.stringify(good).replaceAll('A-100', order)) : ticket;
  return {
    ...(number % RUNAWAY_EVERY === RUNAWAY_EVERY - 1 ? RUNAWAY : varied),
    session: `chat-${1 + Math.floor(number / TURNS_PER_SESSION)}`,
    model: number % 4 === 1 ? 'gpt-4o-mini' : MODEL,
  };
}
