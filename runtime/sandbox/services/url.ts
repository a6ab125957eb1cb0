export const URL_SERVICES = {
  parseUrl(text: string, base: string | null) {
    const url = URL.parse(text, base ?? undefined);
    if (!url) throw new TypeError(`Invalid URL: ${JSON.stringify(text.slice(0, 200))}`);
    return partsOf(url);
  },

  changeUrl: (href: string, part: string, value: string) => partsOf(Object.assign(new URL(href), { [part]: value })),

  parseQuery: (query: string) => [...new URLSearchParams(query)],

  printQuery: (pairs: string[][]) => new URLSearchParams(pairs).toString(),
};

function partsOf(url: URL): Record<string, string> {
  const { href, origin, protocol, username, password, host, hostname, port, pathname, search, hash } = url;
  return { href, origin, protocol, username, password, host, hostname, port, pathname, search, hash };
}
