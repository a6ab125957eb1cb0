/** The text is beyond a limit of masking. The message quotes none of it. */
export class MaskFailed extends Error {}
