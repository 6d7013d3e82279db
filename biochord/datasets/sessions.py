"""Puts sessions in order: dates by time, and other names naturally."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from biochord.errors import InputError

_YEAR_LAST = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\.?(?:[ ,T].*)?")
_YEAR_FIRST = re.compile(r"\d{4}([./-])\d{1,2}\1\d{1,2}(?:[ ,T].*)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?\w*\.?[ /-]{_MONTH}|{_MONTH}[ /-]\d\d?\w*),?[ /-]\d\d.*"
    rf"|{_MONTH}[ /-]\d{{4}}",
    re.IGNORECASE,
)


class SessionOrder:
    """Reads the sessions of one manifest.

    A date such as 25/03/2026 anywhere among them shows how to read 03/04/2026.

    Example:
        >>> order = SessionOrder(["25/03/2026", "03/04/2026"])
        >>> order.standard("03/04/2026")
        '2026-04-03'
    """

    def __init__(self, sessions: Iterable[str]) -> None:
        dates = [match for match in map(_YEAR_LAST.fullmatch, set(sessions)) if match]
        self._day_first = any(int(date[1]) > 12 for date in dates)
        self._month_first = any(int(date[3]) > 12 for date in dates)

    def standard(self, session: str) -> str:
        """A date in ISO form, which sorts by time however it was spelt; any other name as it is."""
        if not is_date(session):
            return session
        from dateutil.parser import parse

        day_first = self._day_leads(session)
        try:
            time = parse(session, default=datetime(2000, 1, 1), dayfirst=day_first)
            if time.tzinfo:
                time = time.astimezone(UTC).replace(tzinfo=None)
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"session {session!r} is no valid date; write it as year-month-day"
            ) from error
        return str(time).removesuffix(" 00:00:00")

    def _day_leads(self, session: str) -> bool:
        date = _YEAR_LAST.fullmatch(session)
        if not date:
            return False
        first, second = int(date[1]), int(date[3])
        if first > 12 or second > 12 or first == second:
            return first > 12
        if self._day_first != self._month_first:
            return self._day_first
        raise InputError(
            f"session {session!r} is an ambiguous date: the month could be {first} or {second}. "
            "Write dates as year-month-day, such as 2026-03-04"
        )


def is_date(session: str) -> bool:
    """Whether a session is written as a date."""
    return any(form.fullmatch(session) for form in (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH))
