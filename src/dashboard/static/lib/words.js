// The server's messages are written for programmers. This puts them in the words of the screen.

/** @type {Record<string, string>} */
const NAMES = {
  childTypes: "“Child types”",
  createdAfter: "“Created since”",
  inputSchema: "input schema",
  maxPendingJobs: "“Pending jobs” in Settings",
  maxRequestsPerSecond: "“Requests a second” in Settings",
  maxStoredBytes: "“Stored bytes” in Settings",
  maxStreams: "“Event streams” in Settings",
  perSeconds: "“Per seconds”",
  requiresApproval: "“needs approval”",
  requiresRelease: "“needs release”",
  retentionDays: "“Days to keep ended jobs”",
  runAt: "“Run at”",
};

const PHRASES = [
  [", and then use force.", "."],
  [" Use force to try that step again all the same, or turn resume off to start over.", " A retry tries it again."],
  [" Retry its source, sourceJobId.", " Retry the job that it is about."],
  [" Decide on each item's releaseJobId.", " Decide on each of its items."],
  ["The time was missed by over a minute, and catchUp is none.", "The time was missed by over a minute."],
];

/** What is in double quotes is a user's own, and is passed over. */
const QUOTE_OR_NAME = /"(?:[^"\\]|\\.)*"|\w+(?:\.\w+|\[\d+\])*/g;

/** @param {string} message @param {Map<string, string>} labels Those of a form's fields, by their names. @returns {string} */
export function inScreenWords(message, labels = new Map()) {
  const plain = PHRASES.reduce((text, [spelling, words]) => text.replace(spelling, words), message);
  // A field that is named after a user's key can have any characters.
  const subject = [...labels.keys()].find((name) => plain.startsWith(`${name} `));
  if (subject) return labels.get(subject) + inScreenWords(plain.slice(subject.length), labels);
  return plain.replace(QUOTE_OR_NAME, (name, place) => {
    // A message begins with the field that it is about. Further on, a plain word is seldom meant as a name.
    const label = labels.get(name) ?? labels.get(name.replace(/\[\d+\]$/, ""));
    if (label && place === 0) return label;
    if (label && /[A-Z.]/.test(name)) return `“${label}”`;
    const inside = place === 0 && /^(\w+)\.(.+)/.exec(name);
    if (inside && labels.has(inside[1])) return `${labels.get(inside[1])}: ${inside[2]}`;
    return Object.hasOwn(NAMES, name) ? NAMES[name] : name;
  });
}

/** @type {Record<string, string>} */
const STATES = { processing: "running", timed_out: "timed out", handed_back: "handed back" };

/** @param {string} state Of a job, or of an entry in its timeline. */
export const stateInWords = (state) => STATES[state] ?? state;

/** @type {Record<string, string>} */
export const QUEUE_STATES = { ready: "Ready", limited: "Held back", not_due: "Not due" };

export const RATE_SHARERS = { type: "all workspaces together", workspace: "each workspace", key: "each rate key" };
