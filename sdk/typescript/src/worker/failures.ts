// How an exception fails an attempt.
import { inspect, types } from "node:util";
import { HandlerError, RetryAfter } from "../errors.js";
import { shortened } from "../serialization.js";
import type { Fields } from "./messages.js";
import type { Setback } from "./setbacks.js";
import { ownPartOf } from "./tracebacks.js";

/** As much as a timeline shows. */
const LONGEST_STEP_ERROR = 4000;

/** `cause` is the step, child or wait that the error came from. */
export function failureReport(error: unknown, cause?: Setback): Fields {
  const { errorDetails, ...account } = accountOf(error);
  return {
    action: "fail",
    ...account,
    errorDetails: { step: cause?.name, ...errorDetails },
    traceback: isError(error) ? shortened(ownPartOf(traceOf(error))) : undefined,
    stepDetails: cause && failedStep(cause),
  };
}

function accountOf(error: unknown): Fields & { error: string; errorDetails?: object } {
  if (error instanceof HandlerError) {
    return {
      error: shortened(error.message),
      errorDetails: { ...error.details, code: error.code },
      retry: error.retry,
      // A header that is missing or holds a date gives NaN, and then the type's backoff holds.
      retryAfterSeconds: error instanceof RetryAfter && error.seconds >= 0 ? Number(error.seconds) : undefined,
    };
  }
  if (!isError(error)) return { error: shortened(typeof error === "string" ? error : inspect(error)) };
  return {
    error: shortened(String(error.message || error.name)),
    errorDetails: { exception: error.name },
    logs: [shortened(traceOf(error))],
  };
}

function failedStep({ name, errors: [error], unsaved, isHandled }: Setback): Fields | undefined {
  if (!unsaved || isHandled) return undefined;
  const failure = { error: accountOf(error).error.slice(0, LONGEST_STEP_ERROR) };
  return { [name]: { failure, durationMs: unsaved.durationMs } };
}

/** An error from another context, such as Node's own within Jest, is no instance of `Error`. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

/** Unlike `inspect`, this leaves out an error's properties, which often hold a request with its secrets. */
function traceOf(error: Error, depth = 0): string {
  const trace = error.stack ?? String(error);
  return isError(error.cause) && depth < 5 ? `${trace}\nCaused by ${traceOf(error.cause, depth + 1)}` : trace;
}
