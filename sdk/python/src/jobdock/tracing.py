"""Joins jobs to OpenTelemetry's traces, if the program has that library."""

from contextlib import AbstractContextManager, nullcontext

from .models import ClaimedJob

try:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError:
    _propagator = None
else:
    _propagator = TraceContextTextMapPropagator()
    _tracer = trace.get_tracer("jobdock")


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    if _propagator:
        _propagator.inject(carrier)
    return carrier.get("traceparent")


def span_of_run(job: ClaimedJob) -> AbstractContextManager[object]:
    """Only a job that was submitted within a trace has one."""
    if _propagator is None or job.traceparent is None:
        return nullcontext()
    return _tracer.start_as_current_span(
        f"process {job.type}",
        context=_propagator.extract({"traceparent": job.traceparent}),
        kind=trace.SpanKind.CONSUMER,
        attributes={"jobdock.job_id": job.job_id, "jobdock.attempt": job.attempt},
    )
