"""A buffer of a room's votes for the lecturer's browser, which stores and counts them.

A student's page generates a new random ballot id for each question, so votes cannot be linked. A
second vote with the same ballot id replaces the first, which makes delivery idempotent.
"""

from gibbslab.core.errors import UserInputError

MAX_RETAINED_POLLS = 3  # in case the lecturer disconnected during a scene change

Votes = dict[str, dict[str, int]]  # the choice of each ballot, by poll


class VoteBuffer:
    def __init__(self, max_votes: int) -> None:
        self._max_votes = max_votes
        self._poll, self._choice_count = "", 0
        self._votes: Votes = {}
        self._pending_votes: Votes = {}

    def open_poll(self, poll: str, choice_count: int) -> None:
        """Accept votes only for `poll` from now on. An empty `poll` closes the voting."""
        self._poll, self._choice_count = poll, choice_count
        if poll:
            self._votes[poll] = self._votes.pop(poll, {})
            for old_poll in list(self._votes)[:-MAX_RETAINED_POLLS]:
                del self._votes[old_poll]

    def cast_vote(self, poll: str, ballot: str, choice: int) -> bool:
        """Record a vote and return True, or return False if `poll` is not open."""
        if poll != self._poll:
            return False
        if choice >= self._choice_count:
            raise UserInputError(f"choice must be below {self._choice_count}")
        votes = self._votes[poll]
        if ballot not in votes and len(votes) >= self._max_votes:
            raise UserInputError(
                f"This question has the {self._max_votes} votes that this server allows."
            )
        votes[ballot] = self._pending_votes.setdefault(poll, {})[ballot] = choice
        return True

    def pop_pending(self) -> Votes:
        votes, self._pending_votes = self._pending_votes, {}
        return votes

    def requeue_votes(self) -> None:
        """Mark all retained votes as pending, for a page that may have missed some."""
        self._pending_votes = {poll: dict(votes) for poll, votes in self._votes.items() if votes}
