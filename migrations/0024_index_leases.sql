-- When each running attempt will be overdue, unless its worker reports first.

create index overdue_attempts on jobdock.running_jobs (least(lease_expires_at, times_out_at));
