// For the type checker alone. The API's types are generated: see docs/use/dashboard.md.
import type { components } from "../../../target/openapi.js";
import type { Api } from "./lib/api.js";
import type { Feed } from "./lib/feed.js";
import type { InboxCount } from "./ui/inbox-count.js";

export type Schemas = components["schemas"];
export type Job = Schemas["Job"];
export type JobSummary = Schemas["JobSummary"];
export type Review = Schemas["Review"];
export type Spec = Schemas["Spec"];
export type Timeline = Schemas["Timeline"];
export type TimelineEntry = Schemas["TimelineEntry"];
export type Workspace = Schemas["Workspace"];

/** A spec, with the size of its table and its latest jobs. */
export type SpecState = { spec: Spec; rowCount: number; analysis: Job | null; load: Job | null };

export type Listing<Item> = { items: Item[]; nextCursor: string | null };
export type Query = Record<string, string | number | null | undefined>;

/** What an element can hold. Strings become text, and `false` or nothing is left out. */
export type Child = Node | string | number | false | null | undefined | Child[];

/** All that a view knows of its place. */
export interface Page {
  api: Api;
  feed: Feed;
  inboxCount: InboxCount;
  me: Schemas["Identity"];
  workspace: Workspace;
  /** All that the user can read, by id. */
  workspaces: Map<string, Workspace>;
  /** The id in the URL, or an empty string. */
  id: string;
  query: Record<string, string>;
  /** Aborts when the user leaves the view. */
  signal: AbortSignal;
  can(scope: Schemas["Scope"]): boolean;
  href(path: string, query?: Query): string;
  /** The URL of a view in another workspace. */
  hrefIn(workspaceId: string, path: string, query?: Query): string;
  /** The URL of this view with some of its query changed. */
  hrefWith(changes: Query): string;
}

export type View = (page: Page) => Child | Promise<Child>;

declare global {
  interface JSON {
    rawJSON?(text: string): object;
    isRawJSON?(value: unknown): boolean;
  }
}
