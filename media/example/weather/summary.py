"""Serializes daily summaries for the station's API."""

from marshmallow import Schema, fields, post_dump


class SummarySchema(Schema):
    mean_celsius = fields.Number()
    station = fields.String(default="unknown")

    @post_dump(pass_many=True)
    def add_envelope(self, data, many, **kwargs):
        return {"days" if many else "day": data}


def summarize_day(temperatures: list[float]) -> dict[str, float]:
    return {"mean_celsius": round(sum(temperatures) / len(temperatures), 1)}
