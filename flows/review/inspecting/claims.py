"""Who has which record open, so that inspectors who work at the same time are given different ones."""

import threading
import time

CLAIM_SECONDS = 30 * 60  # Time to look into a record, but one that was left open comes free within the shift.


class Claims:
    """Each inspector holds one record at most. A claim forbids nothing, so none needs to outlive the process."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def take(self, inspector: str, reference: str) -> str | None:
        """Claim the record, or name the other inspector who has it."""
        with self._lock:
            if (holder := self.of_others(inspector).get(reference)) is None:
                self._held[inspector] = reference, time.monotonic() + CLAIM_SECONDS
            return holder

    def of_others(self, inspector: str) -> dict[str, str]:
        """The inspector who has each record, by its reference."""
        now, held = time.monotonic(), self._held.copy()
        return {reference: name for name, (reference, until) in held.items() if name != inspector and until > now}
