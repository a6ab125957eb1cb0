/** Bytes cross as a string with one character for each. */
export const ENCODING_SERVICES = {
  atob: (text: string) => atob(text),

  btoa(text: string) {
    if (!/[\u0100-\uffff]/.test(text)) return btoa(text);
    const advice = 'For UTF-8, use btoa(String.fromCharCode(...new TextEncoder().encode(text))).';
    throw new DOMException(`btoa takes only characters up to U+00FF. ${advice}`, 'InvalidCharacterError');
  },

  // Given anything but a string, `Buffer.from` would allocate whatever length that claims.
  encodeText: (text: unknown) => Buffer.from(String(text)).toString('latin1'),

  decodeText: (bytes: unknown, encoding: string, fatal: boolean, ignoreBOM: boolean) =>
    new TextDecoder(encoding, { fatal, ignoreBOM }).decode(Buffer.from(String(bytes), 'latin1')),

  encodingName: (label: string) => new TextDecoder(label).encoding,
};
