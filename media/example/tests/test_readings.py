from datetime import datetime, timezone

import pytest

from weather.readings import ReadingSchema, format_upload_time, parse_upload_time


def test_parses_temperature() -> None:
    assert ReadingSchema().load({"celsius": "-1.5"}) == {"celsius": -1.5}


def test_requires_temperature() -> None:
    assert list(ReadingSchema().validate({})) == ["celsius"]


def test_parses_rainfall() -> None:
    assert ReadingSchema().load({"celsius": 4, "rainfall_mm": "2.5"})["rainfall_mm"] == 2.5


def test_rejects_negative_rainfall() -> None:
    errors = ReadingSchema().validate({"celsius": 4, "rainfall_mm": -1})
    assert errors == {"rainfall_mm": ["Must not be negative."]}


@pytest.mark.parametrize("time", ["06:00 GMT", "08:00 +0200"], ids=["gmt", "offset"])
def test_parses_upload_time(time: str) -> None:
    assert parse_upload_time(f"Mon, 02 Jun 2025 {time}") == datetime(2025, 6, 2, 6, tzinfo=timezone.utc)


def test_formats_upload_time() -> None:
    assert format_upload_time(datetime(2025, 6, 2, 6, tzinfo=timezone.utc)) == "2025-06-02T06:00:00+00:00"
