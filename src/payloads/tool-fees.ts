import { asList, asText, dig, type Fields, isFields } from '../lib/json.js';
import type { ExtraCount, Extras } from '../model/prices.js';

/** The tools that providers run for a fee. Fetching a page, and calling an MCP server, cost only tokens. */
const TOOLS: readonly (readonly [RegExp, ExtraCount])[] = [
  [/^(web_?search|google_?search|x_search|live_search|nova_grounding)/i, 'webSearches'],
  [/^file_?search/i, 'fileSearches'],
  [/^google_?maps/i, 'mapsSearches'],
  [/^((nova_)?code_?interpreter|(bash_|text_editor_)?code_execution)/i, 'codeSessions'],
  [/^image_?generation/i, 'imageToolCalls'],
];

const feeOf = (tool: unknown) => (typeof tool === 'string' ? TOOLS.find(([name]) => name.test(tool))?.[1] : undefined);

/** The ids that OpenAI and Anthropic give to the calls of their own tools. An application's tool may have any name. */
const PROVIDER_ID = /^(ws|fs|ci|ig|srvtoolu)_/;
const ITEM_TYPE = /^(web_search|x_search|file_search|code_interpreter|image_generation)_call$/;

/** The keys under which responses, and frameworks' records of them, hold further parts. */
const HOLDERS = new Set([
  ...['output', 'outputs', 'content', 'parts', 'message', 'choices', 'candidates', 'generations', 'response'],
  ...['kwargs', 'data', 'raw', 'custom', 'additional_kwargs', 'response_metadata', 'generation_info', 'tool_outputs'],
  ...['google', 'vertex', 'groundingMetadata', 'grounding_metadata', 'vertex_ai_grounding_metadata'],
  'toolUse',
]);
const MAX_DEPTH = 10;

/** Matches any text that holds something which `ToolFees` would count. */
export const MAY_HOLD_FEES = /search|interpreter|execution|image_?generation|grounding/i;

/** Counts the calls of provider-run tools in the records of one reply. A call that several records show counts once. */
export class ToolFees {
  /** Gemini 3 bills each search query, and earlier models each grounded prompt. */
  readonly #model: string;
  #ids: Map<ExtraCount, Set<string>> | undefined;
  #failed: Set<string> | undefined;
  /** Calls with no id are numbered within each record. */
  #unnamed = 0;

  constructor(model = '') {
    this.#model = model;
  }

  /** Reads one record of the reply: a raw response, a list of messages, parts or tool calls, or provider metadata. */
  read(record: unknown): void {
    this.#unnamed = 0;
    this.#visit(record, 0);
  }

  get counts(): Extras | undefined {
    if (!this.#ids) return undefined;
    const counts = [...this.#ids].map(([fee, ids]) => {
      const billed = [...ids].filter((id) => !this.#failed?.has(id));
      const unnamed = billed.filter((id) => id.startsWith('#')).length;
      const count = Math.max(unnamed, billed.length - unnamed);
      // A container is billed once, however much code runs in it.
      return [fee, fee === 'codeSessions' ? Math.min(count, 1) : count];
    });
    return Object.fromEntries(counts);
  }

  #visit(value: unknown, depth: number): void {
    if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return;
    if (Array.isArray(value)) {
      for (const item of value) this.#visit(item, depth + 1);
      return;
    }
    const fields = value as Fields;
    this.#readCall(fields);
    for (const key in fields) {
      if (!HOLDERS.has(key)) continue;
      if (/grounding/.test(key)) for (const each of [fields[key]].flat()) this.#readGrounding(each);
      else this.#visit(fields[key], depth + 1);
    }
  }

  #readCall(item: Fields): void {
    const type = asText(item.type) ?? '';
    if (type === 'web_search_tool_result' && dig(item.content, 'error_code')) this.#markFree(asText(item.tool_use_id));
    const name = ITEM_TYPE.test(type) ? type : (item.name ?? item.toolName);
    if (name === undefined) return;
    const id = asText(item.id ?? item.toolCallId ?? item.toolUseId);
    const isProviders =
      ITEM_TYPE.test(asText(name) ?? '') ||
      /^server_tool_(use|call)$/.test(type) ||
      (item.providerExecuted ?? item.builtin) === true ||
      PROVIDER_ID.test(id ?? '');
    const fee = isProviders ? feeOf(name) : undefined;
    // Gemini runs code for nothing.
    if (!fee || (fee === 'codeSessions' && /gemini/.test(this.#model))) return;
    // OpenAI bills a search, but not the opening or reading of a page that it found.
    const action = dig(item.action ?? item.args ?? item.arguments, 'type');
    const isFree =
      item.status === 'failed' || (fee === 'webSearches' && /^(open_?page|find)/i.test(asText(action) ?? ''));
    if (isFree) this.#markFree(id);
    this.#add(fee, isFree && id === undefined ? 0 : 1, id);
  }

  #readGrounding(grounding: unknown): void {
    if (!isFields(grounding)) return;
    const queries = asList(grounding.webSearchQueries ?? grounding.web_search_queries)?.filter(asText).length ?? 0;
    const chunks = asList(grounding.groundingChunks ?? grounding.grounding_chunks) ?? [];
    const hasChunk = (kind: string) => chunks.some((chunk) => dig(chunk, kind) != null);
    // A framework may keep several copies of the metadata, so each copy's searches get the same numbers.
    this.#unnamed = 0;
    if (hasChunk('maps')) this.#add('mapsSearches', 1);
    else if (queries > 0 || hasChunk('web'))
      this.#add('webSearches', /gemini-[12]/.test(this.#model) ? 1 : Math.max(queries, 1));
  }

  #add(fee: ExtraCount, count: number, id?: string): void {
    this.#ids ??= new Map();
    const ids = this.#ids.get(fee) ?? new Set();
    this.#ids.set(fee, ids);
    for (let left = count; left > 0; left--) ids.add(id ?? `#${this.#unnamed++}`);
  }

  #markFree(id: string | undefined): void {
    this.#failed ??= new Set();
    if (id) this.#failed.add(id);
  }
}

/** Matches any text that holds a tool for which `isPaidTool` is true. */
export const MAY_OFFER_PAID_TOOL =
  /(web|google|file|x|live)_?search|search_param|maps|interpreter|execution|generation|grounding/i;

/** Whether a tool's definition is that of one which the provider runs for a fee. */
export function isPaidTool(tool: unknown): boolean {
  if (!isFields(tool)) return false;
  // Gemini names a tool by its key, Bedrock as a system tool, and the others by its type.
  const keys = Object.keys(tool).filter((key) => /^google/.test(key) && tool[key]);
  return [tool.type, dig(tool.systemTool, 'name'), ...keys].some(feeOf);
}

/** Whether a request lets the provider run a tool for a fee. */
export function offersPaidTool(request: unknown): boolean {
  if (!isFields(request)) return false;
  const liveSearch = request.search_parameters ?? dig(request.extra_body, 'search_parameters');
  if (isFields(request.web_search_options) || (isFields(liveSearch) && liveSearch.mode !== 'off')) return true;
  return asList(request.tools ?? dig(request.config ?? request.toolConfig, 'tools'))?.some(isPaidTool) ?? false;
}
