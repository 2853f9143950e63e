// The API bounds leases, timeouts and pauses. Put off by a century, they are still open whenever a test runs.
import { FAR_OFF } from "./values.mjs";

const CENTURY = "interval '100 years'";
const TIMED_WAITS = "('time', 'children', 'callback')";

export const PUT_OFF_DEADLINES = `
  update jobdock.running_jobs set
    lease_expires_at = lease_expires_at + ${CENTURY}, times_out_at = times_out_at + ${CENTURY};
  update jobdock.pending_jobs set run_at = run_at + ${CENTURY}
    where run_at < '${FAR_OFF}' and awaits in ${TIMED_WAITS};
  update jobdock.jobs set run_at = pending.run_at
    from jobdock.pending_jobs pending
    where pending.job_id = id and pending.run_at is not null and pending.awaits in ${TIMED_WAITS};
  update jobdock.deliveries set next_attempt_at = next_attempt_at + ${CENTURY};
  update jobdock.webhooks set previous_secret_expires_at = previous_secret_expires_at + ${CENTURY};`;

/** Workers are among them, since a job's `waitingFor` depends on when one was last seen. */
export const PUT_OFF_DEADLINES_SINCE_RELEASE_2 = `
  update jobdock.rate_starts set at = at + ${CENTURY}, expires_at = expires_at + ${CENTURY};
  update jobdock.line_notes set due_at = due_at + ${CENTURY};
  update jobdock.dedupe_keys set latest_start = latest_start + ${CENTURY};
  update jobdock.schedules set next_run_at = next_run_at + ${CENTURY};
  update jobdock.workers set last_seen_at = last_seen_at + ${CENTURY};
  update jobdock.webhooks set older_secrets_expire_at = array(select unnest(older_secrets_expire_at) + ${CENTURY});`;
