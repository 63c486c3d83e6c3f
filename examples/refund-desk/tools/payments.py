import httpx

from toolfleet import PermanentError


def run(input, config, ctx):
    server = ctx.resources["payments"].config["base_url"]
    path = "/refunds" if config["action"] == "send" else f"/refunds/{input['id']}/cancel"
    response = httpx.post(server + path, json=input, headers={"Idempotency-Key": ctx.idempotency_key}, timeout=30)
    if response.is_client_error and response.status_code != 429:
        raise PermanentError(f"The payment server refused: {response.text}")
    return response.raise_for_status().json()
