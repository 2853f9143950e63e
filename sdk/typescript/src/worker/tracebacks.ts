// The part of a stack trace that lies in the user's own code.

const FRAME = /^\s+at /;
const NODES_FRAME = /[( ]node:|\((<anonymous>|index \d+)\)$/;
const PACKAGE = /[\\/]node_modules[\\/]/;
/** As stack traces spell it, under either module system. A bundle has none. */
const SDK_FOLDER = /([^\s(]+[\\/])worker[\\/]tracebacks\./.exec(new Error().stack ?? "")?.[1];

export function ownPartOf(trace: string): string {
  const isOurs = (frame: string) => NODES_FRAME.test(frame) || (SDK_FOLDER !== undefined && frame.includes(SDK_FOLDER));
  const lines = trace.split("\n").filter((line) => !(FRAME.test(line) && isOurs(line)));
  const loose = lines.filter((line) => !(FRAME.test(line) && PACKAGE.test(line)));
  // The handler may itself be installed as a package.
  return (loose.some((line) => FRAME.test(line)) ? loose : lines).join("\n");
}
