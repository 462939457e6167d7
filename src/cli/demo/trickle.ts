import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from './refund-agent.js';
import { MODEL, RUNAWAY, TICKETS, type Ticket } from './scripted-model.js';

const EVERY_MS = 700;
const FIRST_BURST = 24;
const TURNS_PER_SESSION = 3;
const RUNAWAY_EVERY = 150;

/** Two tickets in three go well. The others cycle through the ways of going wrong. */
function ticketNumbered(number: number): Ticket {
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

/** Sends the agent tickets until the signal aborts. */
export async function trickle(agent: Agent, signal: AbortSignal): Promise<void> {
  await Promise.all(Array.from({ length: FIRST_BURST }, (_, number) => agent.handle(ticketNumbered(number))));
  for (let number = FIRST_BURST; !signal.aborted; number++)
    await Promise.all([agent.handle(ticketNumbered(number)), sleep(EVERY_MS, undefined, { signal }).catch(() => {})]);
}
