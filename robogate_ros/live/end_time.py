"""The time at which an unattended experiment ends."""

from datetime import datetime, time, timedelta

from robogate_ros.domain.errors import BadInput


def parse_end_time(text: str, now: datetime | None = None) -> datetime:
    """Return the time that `text` names, with its UTC offset.

    Args:
        text: A local time of day such as 06:30, which means its next occurrence, or a date and a
            time such as 2030-05-17T06:30.
        now: The current local time, without an offset. By default, the system's.

    Raises:
        BadInput: `text` has neither form, or names a date and a time that have passed.
    """
    now = now or datetime.now()
    try:
        end_time = _parse_next_time(text.strip(), now)
    except (ValueError, OverflowError):
        raise BadInput(
            "--until should be a time of day on the 24-hour clock, such as 06:30, or a date and a "
            f"time, such as 2030-05-17T06:30; got {text!r:.80}"
        ) from None
    if end_time <= now.astimezone():
        raise BadInput(f"--until {text} has passed: it is {now:%Y-%m-%dT%H:%M}. Give a later time")
    return end_time


def _parse_next_time(text: str, now: datetime) -> datetime:
    before_colon = text[: text.index(":")]
    if "-" in before_colon:
        return datetime.fromisoformat(text).astimezone()
    time_of_day = time.fromisoformat(f"0{text}" if len(before_colon) == 1 else text)
    end_time = datetime.combine(now.date(), time_of_day)
    # A day is added before the offset is looked up, since the clocks may change overnight.
    return (end_time + timedelta(days=end_time.astimezone() <= now.astimezone())).astimezone()
