"""The `date` and `shift` filters. A time is ISO 8601 text, or seconds since 1970."""

import re
from calendar import monthrange
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from toolfleet_language.errors import TemplateError
from toolfleet_language.values import parse_duration, shown

_UNITS = ("weeks", "days", "hours", "minutes", "seconds", "milliseconds")


def date(value: object, format: str = "%Y-%m-%d", timezone: str | None = None) -> str:
    if len(format) > 200 or re.search(r"\d{3}", "".join(re.findall(r"%[-_^#]*\d*", format))):
        raise TemplateError(f"the date format {shown(format)} is too long, or pads a field too far")
    if "%" not in format:
        raise TemplateError(f"the date format {shown(format)} has no field. Write it as in '%Y-%m-%d %H:%M'")
    return _moment(value, timezone).strftime(format)


def shift(
    value: object, by: object = 0, timezone: str | None = None, months: int = 0, years: int = 0, **units: float
) -> str:
    """Move a time by a duration such as `-1d`, or by `days=-1` and the like."""
    if unknown := units.keys() - _UNITS:
        raise TemplateError(f'shift has no unit "{min(unknown)}". It has: years, months, {", ".join(_UNITS)}')
    text = str(by).strip()
    seconds = parse_duration(text.lstrip("+-")) * (-1 if text.startswith("-") else 1)
    moment = _months_on(_moment(value, timezone), 12 * years + months)
    return (moment + timedelta(seconds=seconds) + timedelta(**units)).isoformat()


def _months_on(moment: datetime, months: int) -> datetime:
    """The same day, or the last of a shorter month."""
    if months % 1:
        raise TemplateError("shift moves by whole months")
    year, month = divmod(12 * moment.year + moment.month - 1 + int(months), 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


def _moment(value: object, timezone: str | None) -> datetime:
    try:
        moment = (
            datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) else datetime.fromisoformat(str(value))
        )
    except (ValueError, OverflowError, OSError):
        raise TemplateError(f"{shown(value)} is not a time such as 2027-01-31T09:30:00Z") from None
    zone = time_zone(timezone) if timezone else None
    if moment.tzinfo is None:
        return moment.replace(tzinfo=zone or UTC)
    return moment.astimezone(zone) if zone else moment


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise TemplateError(f"{shown(name)} is not a time zone such as Europe/Paris") from None
