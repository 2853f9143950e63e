"""A worker has two sides, each with an event loop.

Handlers run on the program's own: worker.py starts a `Run` for each job, and the handler uses it through its context.
The `Link` claims, reports and renews leases on a thread of its own, so it goes on while a handler blocks.
"""
