import type { Discovery } from '../catalog/discovery.ts';
import type { Inventory } from '../inventory.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import type { Upstreams } from '../upstream/upstreams.ts';

/** What the endpoints are built on. */
export interface Services {
  inventory: Inventory;
  discovery: Discovery;
  sandbox: Sandbox;
  upstreams: Upstreams;
  telemetry: Telemetry;
}
