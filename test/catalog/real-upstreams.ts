import { startUpstream } from '../support/upstreams.ts';
import { realServers } from './fixtures.ts';

/** Serves the real catalogue from one MCP server for each of its servers. Every tool answers with who it is. */
export async function startRealUpstreams() {
  const servers = Object.entries<any>(realServers());
  const upstreams = await Promise.all(
    servers.map(([alias, { tools }]) => {
      const answering = tools.map((tool) => [tool.name, { ...tool, handler: () => [alias, tool.name] }]);
      return startUpstream(Object.fromEntries(answering), { name: alias });
    }),
  );
  return {
    flags: upstreams.flatMap((upstream, index) => ['--mcp-server', upstream.flag(servers[index][0])]),
    stop: () => Promise.all(upstreams.map((upstream) => upstream.stop())),
  };
}
