import type { ExportRecord, RecordResult } from '../../component/exporter.js';
import { formatDuration } from '../../component/settings.js';
import { ignoring } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { postponed, rejected } from '../sending.js';
import type { ProjectChoice } from './target.js';

export interface Home {
  readonly project?: string | undefined;
  readonly agent_id?: string | undefined;
  readonly agent_environment?: string | undefined;
  readonly wait_for_run: number;
}

const FOUND_MS = 5 * 60_000;
const MISSING_MS = 2000;
/** No project has this name. */
const AGENT = '';

/** Finds the project that a run is in. None is ever created: one that has no trace yet has no run to score. */
export class Projects {
  readonly #home: Home;
  readonly #lookUp: (name: string, maxAge: number) => Promise<string | undefined>;

  constructor(home: Home, client: LangSmithClient, clock: Clock) {
    const { agent_id = '', agent_environment = '' } = home;
    this.#home = home;
    this.#lookUp = recent(clock, (name) =>
      name === AGENT ? client.agentProjectId(agent_id, agent_environment) : client.projectId(name),
    );
  }

  /** The headers that send spans to the exporter's own project. */
  get headers(): Record<string, string> {
    const { agent_id, agent_environment = '' } = this.#home;
    if (agent_id) return { 'langsmith-agent-id': agent_id, 'langsmith-agent-environment': agent_environment };
    // A header's bytes go as they are, and the server reads them as UTF-8.
    return { 'langsmith-project': Buffer.from(this.#ownName).toString('latin1') };
  }

  get ownTitle(): string {
    return this.#home.agent_id ? `agent "${this.#home.agent_id}"` : `project "${this.#ownName}"`;
  }

  async idOf({ id, name = this.#ownName }: ProjectChoice = {}): Promise<string | undefined> {
    return id ?? (await this.#lookUp(name, FOUND_MS)) ?? this.#lookUp(name, MISSING_MS);
  }

  /** The fields by which feedback names its project. Undefined while there is no such project. */
  async addressOf(choice: ProjectChoice | undefined): Promise<Record<string, string> | undefined> {
    const { agent_id, agent_environment } = this.#home;
    if (agent_id && !choice) return { address: `lrn:agents/${agent_id}/environments/${agent_environment}` };
    const session_id = await this.idOf(choice);
    return session_id === undefined ? undefined : { session_id };
  }

  awaitProject(item: ExportRecord<unknown>, choice: ProjectChoice | undefined): RecordResult {
    return this.#await(item, choice ? 'the project that the span names' : this.ownTitle, choice?.name);
  }

  /** For a `catch`. LangSmith answers 404 until it has processed the run. */
  awaitRun(item: ExportRecord<unknown>, error: unknown): RecordResult {
    ignoring(404)(error);
    return this.#await(item, 'the run');
  }

  get #ownName(): string {
    return this.#home.agent_id ? AGENT : (this.#home.project ?? 'default');
  }

  #await({ waited }: ExportRecord<unknown>, what: string, detail?: string): RecordResult {
    const { wait_for_run } = this.#home;
    if (waited < wait_for_run) return postponed(`${what} is not in LangSmith yet`);
    const advice = 'Check that the spans are sent to that project';
    return rejected(
      `${what} was still not in LangSmith after ${formatDuration(wait_for_run)} (wait_for_run). ${advice}`,
      detail,
    );
  }
}
