import type { ExportRecord, RecordResult } from '../../component/exporter.js';
import { formatDuration } from '../../component/settings.js';
import { ignoring } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { postponed, rejected } from '../sending.js';
import type { ProjectChoice } from './target.js';

export interface ProjectSettings {
  readonly project?: string | undefined;
  readonly agent_id?: string | undefined;
  readonly agent_environment?: string | undefined;
  readonly wait_for_run: number;
}

const FOUND_CACHE_MS = 5 * 60_000;
const MISSING_CACHE_MS = 2000;
/** The cache key for the agent's project. No real project has an empty name. */
const AGENT = '';

/** Finds the project that a run is in. It never creates one, because a project with no traces has no run to score. */
export class Projects {
  readonly #settings: ProjectSettings;
  readonly #lookUp: (name: string, maxAge: number) => Promise<string | undefined>;

  constructor(settings: ProjectSettings, client: LangSmithClient, clock: Clock) {
    const { agent_id = '', agent_environment = '' } = settings;
    this.#settings = settings;
    this.#lookUp = recent(clock, (name) =>
      name === AGENT ? client.agentProjectId(agent_id, agent_environment) : client.projectId(name),
    );
  }

  /** The headers that send spans to the exporter's own project. */
  get headers(): Record<string, string> {
    const { agent_id, agent_environment = '' } = this.#settings;
    if (agent_id) return { 'langsmith-agent-id': agent_id, 'langsmith-agent-environment': agent_environment };
    // The HTTP client sends a header as Latin-1, and the server reads its bytes as UTF-8.
    return { 'langsmith-project': Buffer.from(this.#ownName).toString('latin1') };
  }

  get ownTitle(): string {
    return this.#settings.agent_id ? `agent "${this.#settings.agent_id}"` : `project "${this.#ownName}"`;
  }

  async idOf({ id, name = this.#ownName }: ProjectChoice = {}): Promise<string | undefined> {
    return id ?? (await this.#lookUp(name, FOUND_CACHE_MS)) ?? this.#lookUp(name, MISSING_CACHE_MS);
  }

  /** Returns the fields that name the project in feedback, or undefined if the project does not exist yet. */
  async addressOf(choice: ProjectChoice | undefined): Promise<Record<string, string> | undefined> {
    const { agent_id, agent_environment } = this.#settings;
    if (agent_id && !choice) return { address: `lrn:agents/${agent_id}/environments/${agent_environment}` };
    const session_id = await this.idOf(choice);
    return session_id === undefined ? undefined : { session_id };
  }

  postponeForProject(record: ExportRecord<unknown>, choice: ProjectChoice | undefined): RecordResult {
    return this.#postpone(record, choice ? 'the project that the span names' : this.ownTitle, choice?.name);
  }

  /** Handles the 404 that LangSmith answers until it has ingested the run. Any other error is rethrown. */
  postponeForRun(record: ExportRecord<unknown>, error: unknown): RecordResult {
    ignoring(404)(error);
    return this.#postpone(record, 'the run');
  }

  get #ownName(): string {
    return this.#settings.agent_id ? AGENT : (this.#settings.project ?? 'default');
  }

  #postpone({ waited }: ExportRecord<unknown>, what: string, detail?: string): RecordResult {
    const { wait_for_run } = this.#settings;
    if (waited < wait_for_run) return postponed(`${what} is not in LangSmith yet`);
    const advice = 'Check that the spans are sent to that project';
    return rejected(
      `${what} was still not in LangSmith after ${formatDuration(wait_for_run)} (wait_for_run). ${advice}`,
      detail,
    );
  }
}
