"""Parses and validates the readings that a station uploads."""

from datetime import datetime

from marshmallow import Schema, ValidationError, fields, utils, validates


class ReadingSchema(Schema):
    celsius = fields.Float(required=True)
    rainfall_mm = fields.Float()

    @validates("rainfall_mm")
    def validate_rainfall(self, value):
        if value < 0:
            raise ValidationError("Must not be negative.")


def parse_upload_time(date_header: str) -> datetime:
    return utils.from_rfc(date_header)


def format_upload_time(upload_time: datetime) -> str:
    return utils.isoformat(upload_time)
