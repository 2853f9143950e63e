"""A job and its webhook through the generated Python client, which checks each answer against its model."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer

import openapi_client as jobdock


class Receiver(HTTPServer):
    timeout = 30
    body: str | None = None

    def next_event(self) -> jobdock.Event:
        self.handle_request()
        assert self.body, "no webhook arrived"
        return jobdock.Event.from_json(self.body)


class KeepBody(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.server.body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.send_response_only(204)
        self.end_headers()


def subscribe(client: jobdock.ApiClient, receiver: Receiver) -> None:
    webhooks = jobdock.WebhooksApi(client)
    url = f"http://127.0.0.1:{receiver.server_port}/"
    created = webhooks.create_webhook(jobdock.CreateWebhook(url=url, events=["job.completed"]))
    assert created.secret.startswith("whsec_")
    assert [webhook.webhook_id for webhook in webhooks.list_webhooks().items] == [created.webhook_id]


def greet_next(client: jobdock.ApiClient) -> None:
    workers = jobdock.WorkersApi(client)
    [claimed] = workers.claim(jobdock.Claim(types=["greet"], wait=20)).jobs
    greeting = f"Hello, {claimed.input['name']}"
    report = jobdock.Report(job_id=claimed.job_id, lease=claimed.lease, action="complete", result=greeting)
    [result] = workers.report(jobdock.Reports(reports=[report])).results
    assert result.outcome == "ok", result


def run_job(client: jobdock.ApiClient) -> jobdock.Job:
    jobs = jobdock.JobsApi(client)
    submitted = jobs.submit_job(jobdock.SubmitJob(type="greet", input={"name": "Ada"}))
    assert submitted.status == "pending", submitted
    greet_next(client)
    job = jobs.get_job(submitted.job_id, wait=20)
    assert [listed.job_id for listed in jobs.list_jobs(status="completed").items] == [job.job_id]
    # This answer is a spec or a job, and the client must tell which.
    assert isinstance(jobs.get_status(job_id=job.job_id).actual_instance, jobdock.Job)
    return job


def main() -> None:
    configuration = jobdock.Configuration(host=os.environ["JOBDOCK_URL"], access_token=os.environ["JOBDOCK_TOKEN"])
    with jobdock.ApiClient(configuration) as client, Receiver(("127.0.0.1", 0), KeepBody) as receiver:
        jobdock.JobTypesApi(client).put_job_type("greet", put_job_type=jobdock.PutJobType())
        subscribe(client, receiver)
        job = run_job(client)
        event = receiver.next_event()
    assert (event.type, event.data.actual_instance.job_id) == ("job.completed", job.job_id), event
    print(job.to_json())


if __name__ == "__main__":
    main()
