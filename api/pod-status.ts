export type UpstreamState = 'connecting' | 'connected' | 'unavailable';

export interface UpstreamStatus {
  name: string;
  generation?: number;
  state: UpstreamState;
  tool_count: number;
  last_error?: string;
}

/** What a runtime serves at `/status`, and the operator reads to set `Ready`. */
export interface PodStatus {
  /** Null until a configuration has loaded. */
  revision: string | null;
  upstreams: UpstreamStatus[];
  policies: Array<{ name: string; generation?: number; error?: string }>;
}
