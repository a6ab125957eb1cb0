/** The MCP project's own servers. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';

const program = (name) => createRequire(import.meta.url).resolve(`@modelcontextprotocol/${name}/dist/index.js`);

/** server-everything would listen on every interface, and cannot say which port it was given. */
const ON_LOOPBACK = `
  import { Server } from 'node:net';
  const { listen } = Server.prototype;
  Server.prototype.listen = function () {
    return listen.call(this, 0, '127.0.0.1', () => process.send(this.address().port));
  };
  process.on('disconnect', () => process.exit());
`;

export async function startEverything(transport: 'http' | 'sse' = 'http') {
  const child = fork(program('server-everything'), [transport === 'sse' ? 'sse' : 'streamableHttp'], {
    execArgv: ['--import', `data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`],
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const exited = once(child, 'exit');
  const [port] = await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('server-everything ended'))),
  ]);
  const url = `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}`;
  return {
    url,
    endpoint: { transport, url },
    flag: (name) => `${name}=${transport}:${url}`,
    async stop() {
      child.kill();
      await exited;
    },
  };
}

/** How to start server-filesystem over stdio, serving one folder. */
export function filesystemServer(folder) {
  const args = [program('server-filesystem'), folder];
  return {
    endpoint: { transport: 'stdio' as const, command: process.execPath, args, env: {} },
    flag: (name) => `${name}=stdio:${[process.execPath, ...args].join(':')}`,
  };
}
