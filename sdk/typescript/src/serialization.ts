// Turning JavaScript's values into what the server takes.

/** What a value will be when it comes back from the server. A `Date`, for example, is a string then. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Json }
    ? Json
    : T extends object
      ? { [Key in keyof T]: AsJson<T[Key]> }
      : T;

/** Unlike JSON.stringify, it refuses a value that would silently become `null` or `{}`. */
export function toJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_, part: unknown) => {
    if (typeof part === "number" && !Number.isFinite(part)) throw new TypeError(`JSON has no ${part}.`);
    if ([Map, Set, Promise, Response].some((kind) => part instanceof kind) || typeof part === "function") {
      throw new TypeError(`JSON has no ${(part as object).constructor.name}.`);
    }
    return part;
  });
}

export function asJsonHasIt<T>(value: T): AsJson<T> {
  return JSON.parse(toJson(value));
}

/** For errors and logs, which must never be refused for their length. */
export function shortened(text: string): string {
  return text.slice(0, 65_536);
}
