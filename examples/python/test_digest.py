"""These need no server. Run them with `python -m unittest` in this folder."""

import unittest

from digest import Receipt, digest
from jobdock.testing import approved, rejected, run_job

ORDER = {"documents": ["north", "south"], "to": "team@example.com"}
READ = ["North is fine. More follows.", RuntimeError("It is gone.")]


class DigestTest(unittest.TestCase):
    def test_nothing_is_sent_before_a_person_has_decided(self):
        trial = run_job(digest, ORDER, children={"read": READ})
        self.assertEqual(trial.children["check"]["input"]["text"], "North is fine. (It is gone.)")
        self.assertEqual(trial.exception.code, "wait_timeout")
        self.assertNotIn("send", trial.children)

    def test_the_reviewers_edit_is_sent(self):
        edit = {"to": "team@example.com", "text": "All fine."}
        trial = run_job(digest, ORDER, children={"read": READ, "check": approved(edit), "send": None})
        self.assertEqual(trial.result, Receipt(sent=True))
        self.assertEqual(trial.children["send"]["input"], edit)

    def test_a_rejected_digest_is_not_sent(self):
        trial = run_job(digest, ORDER, children={"read": READ, "check": rejected()})
        self.assertEqual(trial.result, Receipt(sent=False))

    def test_a_saved_summary_is_not_made_again(self):
        trial = run_job(digest, ORDER, steps={"summarize": "Saved."}, children={"read": READ, "check": rejected()})
        self.assertEqual(trial.children["check"]["input"]["text"], "Saved.")
