"""Sessions given as dates, rewritten so that they sort by time."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil.parser import parse

from biochord.errors import InputError

_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)\.?(?=$|[ ,T_])")
_YEAR_FIRST = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?=$|[ ,T_])")
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_NAMED_MONTH = re.compile(
    rf"(?:(?:[a-z]+day,? )?(?:{_DAY}[ /-]?{_MONTH}|{_MONTH}[ /-]{_DAY}),?[ /-]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[ /-]\d{{4}})(?=$|[ ,T_])",
    re.IGNORECASE,
)


def date_orders(sessions: Iterable[str]) -> set[str]:
    """What these sessions show to come first: "day" by 25/03/2026, and "month" by 03/25/2026."""
    dates = [match for match in map(_YEAR_LAST.match, set(sessions)) if match]
    return {part for d in dates for part, at in (("day", 1), ("month", 3)) if int(d[at]) > 12}


def standard_session(session: str, orders: set[str]) -> str:
    """A date in ISO form, however it was spelt; any other name as it is.

    Examples:
        >>> standard_session("03/04/2026", date_orders(["25/03/2026"]))
        '2026-04-03'
    """
    if not (date := leading_date(session)):
        return session
    # What follows the date is a time, or a label such as "rest".
    label = session.removeprefix(date)
    if re.match(r"[ ,T]+\d\d?(:\d\d| ?[ap]m$)", label, re.IGNORECASE):
        date, label = session, ""
    day_first = _day_leads(session, orders)
    try:
        time = parse(date, default=datetime(2000, 1, 1), dayfirst=day_first)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError) as error:
        message = f"session {session!r} is no valid date; write it as year-month-day"
        raise InputError(message) from error
    return str(time).removesuffix(" 00:00:00") + label


def _day_leads(session: str, orders: set[str]) -> bool:
    if not (date := _YEAR_LAST.match(session)):
        return False
    first, second = int(date[1]), int(date[3])
    if first > 12 or second > 12 or first == second:
        return first > 12
    # Where dates are written with dots, the day comes first.
    if len(orders) == 1 or (not orders and date[2] == "."):
        return "month" not in orders
    raise InputError(
        f"session {session!r} is an ambiguous date: the month could be {first} or {second}. "
        "Write dates as year-month-day, such as 2026-03-04"
    )


def leading_date(session: str) -> str:
    """The date with which a session's name starts, if any."""
    matches = (form.match(session) for form in (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH))
    return next((match[0] for match in matches if match), "")
