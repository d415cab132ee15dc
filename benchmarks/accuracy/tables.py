"""The public tables on which accuracy is measured."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Table:
    """`source` is a file in the folder of `--data`, or an R package and its dataset."""

    source: str
    target: str
    options: dict[str, Any] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    logged: bool = False
    with_ebm: bool = False


TABLES = {
    "Adult": Table("adult.data", "14", {"header": None, "skipinitialspace": True}),
    "Bank marketing": Table("bank.csv", "y", {"sep": ";"}, with_ebm=True),
    "Telco churn": Table("Telco-Customer-Churn.csv", "Churn", {"na_values": [" "]}, ("customerID",)),
    "Spambase": Table("spambase.data", "57", {"header": None}),
    "California housing": Table("housing.csv", "median_house_value"),
    "Red wine": Table("winequality-red.csv", "quality", {"sep": None, "engine": "python"}),
    "Ames, log price": Table("modeldata/ames", "Sale_Price", logged=True),
    "Diamonds": Table("ggplot2/diamonds", "price"),
    "Credit": Table("modeldata/credit_data", "Status", with_ebm=True),
    "Orange juice": Table("ISLR/OJ", "Purchase", with_ebm=True),
}
