"""Schedules and triggers: what starts a workflow by itself."""

import re
from datetime import UTC, datetime

from toolfleet_language.checks.templates import Place, check_expression, check_literal, check_templates
from toolfleet_language.definitions.bundle import Schedule, SignalTrigger, WebhookTrigger
from toolfleet_language.definitions.common import Template
from toolfleet_language.grammar.nodes import Fields

_FIELD_SPANS = (60, 24, 31, 12, 7)
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def schedule(fields: Fields) -> Schedule:
    from cronsim import CronSim, CronSimError

    from toolfleet_language.expressions.times import time_zone

    written = " ".join(fields.need("cron").split())
    cron = _SHORTHANDS.get(written.lower(), written)
    try:
        _check_fields(cron.split())
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        reason = str(error).lower() or "it never comes due"
        fields.at("cron").complain(
            f'"{written}" is not a cron expression ({reason}). Write it as "30 9 * * 1-5" or "@daily".'
        )
    check_literal(fields.nodes.get("input"), " Tasks can read the time as run.scheduled_at.")
    with fields.at("timezone").blamed():
        time_zone(fields.get("timezone", "UTC"))
    return Schedule(cron, **fields.pick("timezone", "input", "overlap"))


def _check_fields(fields: list[str]) -> None:
    """cronsim would take a sixth field for seconds, and `*/90` for every hour."""
    from cronsim import CronSimError

    if len(fields) != len(_FIELD_SPANS):
        raise CronSimError(f"it has {len(fields)} fields, and needs five")
    for field, span in zip(fields, _FIELD_SPANS, strict=True):
        if any(int(step) > span for step in re.findall(r"/(\d{1,9})", field)):
            raise CronSimError(f"the step of {field} is larger than its field")


def trigger(fields: Fields, env: dict[str, Template]) -> SignalTrigger | WebhookTrigger:
    place = Place(frozenset({"payload", "headers"}), (env,))
    check_expression(fields, "filter", place)
    check_templates(fields.nodes.get("input"), place)
    if fields["type"] == "signal":
        check_literal(fields.nodes.get("name"))
        return SignalTrigger(name=fields.need("name"), **fields.pick("filter", "input"))
    check_templates(fields.nodes.get("dedupe_key"), place)
    check_templates(fields.nodes.get("secret"), Place(frozenset({"env"}), secrets=True))
    if not fields.need("secret").strip():
        raise fields.at("secret").refuse('a webhook needs a secret, such as "{{ env.HOOK_SECRET }}"')
    if fields.get("verify") == "github" and "signature_header" in fields:
        fields.at("signature_header").complain("`signature_header` has no effect with `verify: github`")
    own = fields.pick("filter", "input", "verify", "signature_header", "dedupe_key")
    return WebhookTrigger(slug=fields.need("slug"), secret=fields["secret"], **own)
