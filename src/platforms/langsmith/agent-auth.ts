import { type Api, type Query, route } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import { paginate } from '../paging.js';
import { LANGSMITH_LISTINGS as LISTINGS } from './listings.js';

export interface AgentKind {
  /** True for a Fleet agent, and false for a deployment. */
  readonly fleet?: boolean | undefined;
}

/** The OAuth tokens of LangSmith's hosted agents, and which agent may use which. */
export class AgentAuth {
  readonly #controlPlane: Api;
  readonly #fleet: Api;

  constructor(controlPlane: Api, fleet: Api) {
    this.#controlPlane = controlPlane;
    this.#fleet = fleet;
  }

  connections(agentId: string, kind: AgentKind = {}) {
    return paginate(...this.#connectionsOf(agentId, kind), LISTINGS.connections);
  }

  async connect(agentId: string, tokenId: string, kind: AgentKind = {}) {
    const [api, path] = this.#connectionsOf(agentId, kind);
    return api.json('POST', path, { oauth_token_id: tokenId });
  }

  async disconnect(agentId: string, connectionId: string, kind: AgentKind = {}) {
    const [api, path] = this.#connectionsOf(agentId, kind);
    return api.json('DELETE', path + route`/${connectionId}`);
  }

  tokens(filters?: Query) {
    return paginate(this.#fleet, '/v1/fleet/auth-tokens', LISTINGS.tokens, filters);
  }

  async updateToken(id: string, changes: Fields) {
    return this.#fleet.json('PATCH', route`/v1/fleet/auth-tokens/${id}`, changes);
  }

  async deleteToken(id: string) {
    return this.#fleet.json('DELETE', route`/v1/fleet/auth-tokens/${id}`);
  }

  #connectionsOf(agentId: string, { fleet }: AgentKind): [Api, string] {
    return fleet
      ? [this.#fleet, route`/v1/fleet/agents/${agentId}/connections`]
      : [this.#controlPlane, route`/v2/auth/agents/${agentId}/connections`];
  }
}
