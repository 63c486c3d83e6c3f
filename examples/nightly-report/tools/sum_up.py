import pandas as pd

from toolfleet import PermanentError


def run(input, config, ctx):
    day = pd.Timestamp(input["day"])
    sales = pd.read_csv(ctx.resources["sales"].path / "sales.csv", parse_dates=["day"])
    sales["revenue"] = sales["units"] * sales["unit_price"]
    daily = sales.pivot_table(index="day", columns="region", values="revenue", aggfunc="sum", fill_value=0)
    if day not in daily.index:
        raise PermanentError(f"sales.csv has no rows for {input['day']}.")
    week = daily.loc[day - pd.Timedelta(days=6) : day]
    week.to_csv(ctx.resources["workspace"].path / "week.csv")
    return {"revenue": week.loc[day].sum(), "by_region": week.loc[day].to_dict()}
