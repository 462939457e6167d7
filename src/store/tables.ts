import { randomUUID } from 'node:crypto';
import { putJson, type State, type Write } from './state.js';

/** A record of which no intact copy is left. */
export interface Loss {
  readonly key: string;
  /** The parts of the key after the table's name, decoded. None of them is users' text. */
  readonly parts: readonly string[];
  readonly date: number;
  /** Undefined for a record in the store that processes share, which cannot be scanned. */
  readonly state: Pick<State, 'scan'> | undefined;
}

/** What damage means for one table. A table that is not listed has its damaged records deleted, counted and logged. */
export interface Table {
  /** For small records whose loss would outlast the record, such as totals and positions. */
  readonly isStoredTwice?: boolean;
  /** Says what was lost, what follows, and what a person can do. */
  describe(loss: Loss): string;
  /** The value that takes the record's place, where its absence would be read as zero or would leave other records stuck. */
  replacement?(loss: Loss): string | undefined | Promise<string | undefined>;
  /** What else must be stored. */
  writes?(loss: Loss): Write[];
}

const json = (value: unknown) => JSON.stringify(value);

const INDEX: Table = { describe: () => 'It was only an index entry, so nothing is lost', replacement: () => '0' };

const HEARD: Table = {
  isStoredTwice: true,
  describe: () =>
    'It said what another partition had sent. If that one repeats its last turns or calls, they count twice',
};

/** The note makes `evalcol explain` say that the fate of earlier records is unknown, and not that they were delivered. */
const queued = (what: string): Table => ({
  describe: ({ parts: [exporter] }) => `It held ${what} of exporter ${exporter}, which will not be delivered`,
  writes({ key, parts: [, sequence], date }) {
    return [putJson(`lost/${key.split('/')[1]}/`, Math.max(Number(sequence) || 0, Math.floor(date) * 1000))];
  },
});

const TABLES: Readonly<Record<string, Table>> = {
  checkpoint: {
    isStoredTwice: true,
    describe: () =>
      'It was the checkpoint. The whole write-ahead log is replayed, so some traces may be scored again, and waiting sessions may be scored late',
  },
  parked: {
    describe: ({ parts: [, trace] }) => `It held spans of the open trace ${trace}, which is scored as incomplete`,
    replacement: ({ parts: [, traceId] }) =>
      `${json({ traceId, receiver: '', overLimit: false, hasLogs: false, isLost: true })}\n{}`,
  },
  suspects: { describe: () => 'It counted crashes, so an item that crashes evalcol is quarantined later' },
  marks: {
    isStoredTwice: true,
    describe: () => 'It listed traces that were finished. If their spans are replayed or resent, they are scored again',
  },
  refused: {
    isStoredTwice: true,
    describe: ({ parts: [trace] }) => `It listed the refused spans of trace ${trace}, which may now pass without them`,
  },
  refused_unread: {
    isStoredTwice: true,
    describe: () => 'It said when requests were refused unread, so the traces that were open then are not flagged',
  },
  records: {
    describe: () => 'It said how some finished traces were scored, so their late spans are charged but revise no score',
  },
  standing: {
    describe: ({ parts: [trace] }) =>
      `It listed the slow scores of trace ${trace}. A revision may send them again, or fail to withdraw one`,
  },
  lost_parents: { describe: () => 'It listed the kinds of span whose parents never come, which are waited for again' },
  outbox: queued('queued records'),
  dead: queued('rejected records'),
  bookmark: {
    isStoredTwice: true,
    describe: ({ parts: [exporter] }) =>
      `It was the bookmark of exporter ${exporter}. If evalcol crashed during a delivery, that batch may be repeated`,
  },
  lost: {
    describe: ({ parts: [exporter] }) =>
      `It said when exporter ${exporter} last lost records, so "evalcol explain" cannot tell which were delivered until now`,
    replacement: ({ date }) => json(Math.floor(date) * 1000),
  },
  forwarded: {
    describe: ({ parts: [trace] }) => `It said where trace ${trace} was forwarded, so its late spans are not forwarded`,
  },
  kept: {
    describe: ({ parts: [processor] }) =>
      `It was the data that processor ${processor} kept, which must be fetched again`,
  },
  waiting: {
    describe: () => 'It held a row that waited for a slow evaluator. The row gets no further scores',
    replacement: () => '',
  },
  lane: {
    describe: ({ parts: [evaluator] }) => `It was a job of evaluator ${evaluator}. It is queued again from its row`,
    replacement: ({ date }) => `${json({ since: date })}\n`,
  },
  session: {
    isStoredTwice: true,
    describe: () => "It was a session's record. The session is scored as incomplete from now on",
    replacement: rebuildSession,
  },
  turn: { describe: () => 'It held a turn of a session, which is scored as incomplete' },
  piece: { describe: () => "It held text of a session's turns. The session is scored as incomplete" },
  session_standing: {
    describe: () => "It listed a session's scores. Its next revision may count them again, or fail to withdraw one",
  },
  active: INDEX,
  scored: INDEX,
  emptied: INDEX,
  session_bytes: {
    isStoredTwice: true,
    describe: () => 'It was the size of all sessions, so they can exceed service.sessions.max_size by that much',
  },
  session_overflow: {
    isStoredTwice: true,
    describe: () => 'It said when a turn was last dropped, so a session that lost its first turn may not be flagged',
  },
  cap: {
    isStoredTwice: true,
    describe: ({ parts: [judge] }) =>
      `It was what judge ${judge} has spent. Its cap counts as used up until its window ends. To start the cap from zero now, rename the judge`,
    replacement: ({ date }) => json({ windowStart: date, nanodollars: 0, isLost: true }),
  },
  verdict: { describe: () => 'It was a cached verdict, so the judge may be asked again' },
  charged: {
    describe: ({ parts: [trace] }) =>
      `It was what trace ${trace} has been charged. If the trace is charged again, the totals of its budget keys become lower bounds`,
    replacement: () => json({ bills: {}, spanIds: [], isLost: true }),
  },
  calls: { describe: () => 'It listed recent model calls. One that another trace records too may be counted twice' },
  claims: { describe: () => 'It listed recent model calls. One that another trace records too may be charged twice' },
  account: {
    isStoredTwice: true,
    describe: ({ parts: [budget] }) =>
      `It was the total of one key of budget ${budget}. Until its window ends or it expires, that total is a lower bound: its runs can fail but not pass, and its alerts may be late or repeated. To start every key from zero, rename the budget`,
    replacement({ state }) {
      const amounts = { nanodollars: 0, tokens: 0, calls: 0, unpriced: 0, uncounted: 0 };
      // The expiry is lost too. The key's next charge sets it.
      const value = { ...amounts, alerted: [], expires: Number.MAX_SAFE_INTEGER, isLost: true };
      return json(state ? value : { value, heard: [], raised: [] });
    },
  },
  account_expiry: INDEX,
  accounts: { isStoredTwice: true, describe: () => 'It was the number of budget keys, which only bounds that number' },
  history: { describe: () => 'It was a page of history, so "evalcol explain" and the dashboard lack some traces' },
  relay: {
    isStoredTwice: true,
    describe: ({ parts: [items, packet] }) =>
      packet === undefined
        ? `It numbered the ${items} that this partition sends. Any that were under way may count twice`
        : `It held ${items} on their way to another partition or a shared total, which will lack them`,
    replacement: (loss) => (loss.parts.length === 1 ? rebuildSender(loss) : undefined),
  },
  turns_heard: HEARD,
  calls_heard: HEARD,
  rate: {
    isStoredTwice: true,
    describe: ({ parts: [alert] }) => `It was the pass rate of alert ${alert}, which now counts only later scores`,
  },
  table: { describe: () => "It was the cluster's table of leases. The replicas take their partitions again" },
};

const UNLISTED: Table = { describe: () => 'What it held is lost' };
const BY_NAME = new Map(Object.entries(TABLES));

export function tableOf(key: string): Table {
  return BY_NAME.get(firstPartOf(key)) ?? UNLISTED;
}

/** The name is from a fixed set, even if the key is damaged, so it can label a counter or name a file. */
export function tableNameOf(key: string): string {
  return BY_NAME.has(firstPartOf(key)) ? firstPartOf(key) : 'other';
}

function firstPartOf(key: string): string {
  const end = key.indexOf('/');
  return end < 0 ? key : key.slice(0, end);
}

/** A session's list and turns are found from their own keys. The date in seconds is above any revision that it had. */
async function rebuildSession({ parts: [id], date, state }: Loss): Promise<string | undefined> {
  let [turns, bytes] = [0, 0];
  for await (const { value } of state?.scan(`turn/${id}/`) ?? []) {
    turns++;
    bytes += value.length;
  }
  for await (const { key, value } of state?.scan(`piece/${id}/`) ?? []) bytes += key.length + value.length;
  for (const list of ['active', 'scored', 'emptied'])
    for await (const { key } of state?.scan(`${list}/`) ?? []) {
      const [, since, listed] = key.split('/');
      if (listed === id)
        return json({ list, since: Number(since), turns, bytes, revision: Math.floor(date / 1000), isPartial: true });
    }
  return undefined;
}

/** A receiver ignores a packet whose number is not above the sender's last, so numbering must go on after those queued. */
async function rebuildSender({ key: head, state }: Loss): Promise<string> {
  let next = 1;
  for await (const { key } of state?.scan(`${head}/`) ?? []) next = Number(key.slice(head.length + 1)) + 1;
  return json({ sender: randomUUID(), next });
}
