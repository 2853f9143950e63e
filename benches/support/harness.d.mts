type Settings = Record<string, string>;
type Reachable = { url: string };
export type Server = { url: string; pid: number; stop(signal?: NodeJS.Signals): Promise<void> };

export function startDatabase(settings?: Settings): Promise<{ url: string; socketDir: string; stop(): Promise<void> }>;
export function startServer(database: Reachable, settings?: Settings): Promise<Server>;
export function jobdock(database: Reachable, ...args: string[]): Promise<string>;
export function issueToken(database: Reachable, scopes: string, workspace?: string): Promise<string>;
export function eventually<T>(what: string, check: () => T | Promise<T>, timeoutMs?: number): Promise<NonNullable<T>>;
