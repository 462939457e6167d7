import { type Api, type Query, route } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import { paginate } from '../paging.js';
import { LANGSMITH_LISTINGS as LISTINGS } from './listings.js';

export interface AgentKind {
  /** True for a Fleet agent, and false for a deployment. */
  readonly fleet?: boolean | undefined;
}

/** The OAuth tokens of LangSmith's hosted agents, and which agent may use which. */
export function agentAuth(controlPlane: Api, fleetApi: Api) {
  const connectionsOf = (agentId: string, { fleet }: AgentKind = {}): [Api, string] =>
    fleet
      ? [fleetApi, route`/v1/fleet/agents/${agentId}/connections`]
      : [controlPlane, route`/v2/auth/agents/${agentId}/connections`];
  return {
    connections: (agentId: string, kind?: AgentKind) => paginate(...connectionsOf(agentId, kind), LISTINGS.connections),
    async connect(agentId: string, tokenId: string, kind?: AgentKind) {
      const [api, path] = connectionsOf(agentId, kind);
      return api.json('POST', path, { oauth_token_id: tokenId });
    },
    async disconnect(agentId: string, connectionId: string, kind?: AgentKind) {
      const [api, path] = connectionsOf(agentId, kind);
      return api.json('DELETE', path + route`/${connectionId}`);
    },
    tokens: (filters?: Query) => paginate(fleetApi, '/v1/fleet/auth-tokens', LISTINGS.tokens, filters),
    updateToken: async (id: string, changes: Fields) =>
      fleetApi.json('PATCH', route`/v1/fleet/auth-tokens/${id}`, changes),
    deleteToken: async (id: string) => fleetApi.json('DELETE', route`/v1/fleet/auth-tokens/${id}`),
  };
}
