from weather.summary import SummarySchema, summarize_day


def test_rounds_mean_to_one_decimal() -> None:
    assert summarize_day([10.0, 10.0, 11.0]) == {"mean_celsius": 10.3}


def test_serializes_one_day() -> None:
    summary = {"mean_celsius": 4.5, "station": "Oslo"}
    assert SummarySchema().dump(summary) == {"day": summary}


def test_serializes_several_days_with_default_station() -> None:
    assert SummarySchema(many=True).dump([{}, {}]) == {"days": [{"station": "unknown"}] * 2}
