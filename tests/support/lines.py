"""The smallest models whose answers can be told apart at a glance: y = slope · x."""

from tests.support.service import unique_name


def line(slope):
    return f"x,y\n1,{slope}\n2,{2 * slope}\n4,{4 * slope}\n"


def train_line(api, slope, name=None, **fields):
    """The model's name."""
    name = name or unique_name()
    api.train(line(slope), "y", "linear_regression", name=name, validation="none", **fields)
    return name


def slope_of(api, ref):
    return round(api.predict(ref, [{"x": 1}])[0]["prediction"], 9)


def post(api, ref, verb, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return api.http.post(f"/v1/models/{ref}/{verb}", json=body, headers=headers)


def point(api, name, alias, version):
    return api.http.put(f"/v1/models/{name}/aliases/{alias}", json={"version": version})


def numbers_of(api, name):
    return [item["version"] for item in api.get(f"/v1/models/{name}/versions")["items"]]


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
