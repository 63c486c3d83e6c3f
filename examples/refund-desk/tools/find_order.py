import sqlite3

from toolfleet import PermanentError

QUERY = """
    select item, paid_cents, cast(julianday('now') - julianday(placed) as integer) as days_old, refund
    from orders where id = :order
"""


def run(input, config, ctx):
    with ctx.resources["orders"].sqlite_connect() as db:
        db.row_factory = sqlite3.Row
        order = db.execute(QUERY, input).fetchone()
    if order is None:
        raise PermanentError(f"There is no order {input['order']}.")
    return dict(order)
