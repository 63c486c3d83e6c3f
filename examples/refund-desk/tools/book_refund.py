from toolfleet import PermanentError


def run(input, config, ctx):
    with ctx.resources["orders"].sqlite_connect() as db:
        booked = db.execute("update orders set refund = :refund where id = :order and not locked", input).rowcount
    if not booked:
        raise PermanentError(f"Order {input['order']} is locked for an audit.")
    return input
