export type OtlpProtocol = 'http/protobuf' | 'http/json';

/** The protocol that the standard variables ask traces to be sent in, or undefined where they leave tracing off. */
export function otlpProtocol(env: NodeJS.ProcessEnv): OtlpProtocol | undefined {
  const exporter = env.OTEL_TRACES_EXPORTER;
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || exporter === 'none') return undefined;
  if (!exporter && !env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT && !env.OTEL_EXPORTER_OTLP_ENDPOINT) return undefined;
  if (exporter && exporter !== 'otlp') throw new Error(`OTEL_TRACES_EXPORTER is "${exporter}". Use otlp or none.`);

  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf';
  if (protocol === 'http/protobuf' || protocol === 'http/json') return protocol;
  throw new Error(
    `Traces cannot be sent as "${protocol}". Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf or http/json, ` +
      "and use the collector's HTTP port, usually 4318.",
  );
}
