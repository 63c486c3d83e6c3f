from toolfleet import PermanentError

ORDERS = {
    "A1": {"item": "Teapot", "total": 24.5, "days_old": 3},
    "B2": {"item": "Kettle", "total": 60, "days_old": 90},
}


def run(input: dict[str, str]) -> object:
    if input["order"] not in ORDERS:
        raise PermanentError(f"There is no order {input['order']}.")
    return ORDERS[input["order"]]
