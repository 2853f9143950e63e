"""A worker has two threads, each with an event loop.

Handlers run on the program's own: worker.py starts a `Run` for each job, and the handler uses it through its context.
The `NetworkThread` claims, reports and renews leases, so that goes on while a handler blocks.
"""
