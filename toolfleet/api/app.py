"""The web application: the API, webhooks, health checks, metrics and the dashboard's files."""

from functools import partial
from pathlib import Path

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from toolfleet.api import metrics, openapi
from toolfleet.api.calls import reads, starts, streams, verbs
from toolfleet.api.calls.base import PREFIX, Call
from toolfleet.api.endpoints import Endpoints
from toolfleet.api.requests import read_body
from toolfleet.api.responses import guarded, json_response, refuse
from toolfleet.api.webhooks import Hook, Secrets
from toolfleet_language.errors import ToolfleetError

_DASHBOARD = Path(__file__).parent.parent / "dashboard"
CALLS: tuple[openapi.Served, ...] = (
    *(starts.StartRun, starts.StartBatch, starts.StartBundle, starts.Deploy),
    *(streams.AwaitEndings, streams.FollowEvents),
    *(reads.GetStatus, reads.GetResult, reads.ShowRun, reads.ListSteps, reads.GetTree, reads.GetStep),
    *(reads.Explain, reads.ListLogs, reads.GetDefinition),
    *(reads.GetCaller, reads.ListRuns, reads.CountRuns, reads.ListAsks),
    *(reads.ListWorkflows, reads.ListMembers, reads.ListQueues),
    *(verbs.Cancel, verbs.Pause, verbs.Resume, verbs.Retry, verbs.Fork, verbs.Signal),
    *(verbs.Approve, verbs.Reject, verbs.Answer, verbs.Resolve, verbs.TopUp),
)


def create_app(endpoints: Endpoints, secrets: Secrets) -> ASGIApp:
    # FastAPI's own pages load scripts from another site, and its own document knows only pydantic's types.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for kind in CALLS:
        serve = partial(endpoints.call, kind) if issubclass(kind, Call) else partial(endpoints.stream, kind)
        # A workflow may be `project/id`.
        app.add_route(PREFIX + kind.route.path.replace("{workflow}", "{workflow:path}"), serve, [kind.route.method])
    app.add_route(f"{PREFIX}/openapi.json", partial(_openapi, endpoints))
    app.add_route("/hooks/{slug}", partial(_hook, endpoints, secrets), ["POST"])
    app.add_route("/healthz", _healthz)
    app.add_route("/readyz", partial(_readyz, endpoints))
    app.add_route("/metrics", partial(_metrics, endpoints))
    app.router.default = StaticFiles(directory=_DASHBOARD, html=True, check_dir=False)
    for error in (ToolfleetError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(error, refuse)
    return guarded(app)


async def _openapi(endpoints: Endpoints, request: Request) -> Response:
    await endpoints.threads.run(endpoints.admit, request)
    return json_response(await endpoints.threads.run(openapi.document, CALLS))


async def _hook(endpoints: Endpoints, secrets: Secrets, request: Request) -> Response:
    hook = await endpoints.threads.run(Hook, endpoints.operations, request.path_params["slug"], secrets)
    body = await read_body(request, endpoints.limits.value_bytes)
    run = await endpoints.threads.run(hook.receive, body, request.headers)
    return json_response({"id": run}, 200 if run is None else 202)


async def _healthz(request: Request) -> Response:
    return json_response({"status": "ok"})


async def _readyz(endpoints: Endpoints, request: Request) -> Response:
    await endpoints.threads.run(endpoints.operations.store.connection.call, "PING")
    return json_response({"status": "ok"})


async def _metrics(endpoints: Endpoints, request: Request) -> Response:
    await endpoints.threads.run(endpoints.admit, request)
    text = await endpoints.threads.run(metrics.Metrics(endpoints.operations).text)
    return Response(text, media_type=metrics.CONTENT_TYPE)
