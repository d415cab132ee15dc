"""Prints tickets.csv: made-up support tickets, and the team that each belongs to.

`python examples/simulate_tickets.py later` prints tickets-later.csv, from after the launch of a mobile app.
"""

import csv
import random
import sys

ABOUT = {
    "billing": [
        "I was charged twice",
        "the invoice shows the wrong amount",
        "my refund has not arrived",
        "the card payment was declined",
        "I need a receipt with our tax number",
        "the price went up without notice",
    ],
    "shipping": [
        "the parcel has not arrived",
        "the tracking number does not work",
        "the box came damaged",
        "my order went to the wrong address",
        "the courier left no notice",
        "one item is missing from the delivery",
    ],
    "account": [
        "I forgot my password",
        "I need to change my email address",
        "the login code does not arrive",
        "my profile is locked",
        "please close my account",
        "someone else signed in as me",
    ],
    "technical": [
        "the website shows an error",
        "the search page does not load",
        "the export comes out empty",
        "pictures are missing on the site",
        "everything is very slow",
        "the upload stops halfway",
    ],
}
SINCE_THE_APP = {
    "billing": ["wallet credits vanished after upgrading", "appstore subscription renewed unexpectedly"],
    "shipping": ["pickup locker rejects barcode scans", "locker compartment opened completely bare"],
    "account": ["fingerprint unlock keeps failing", "passkey disappeared after switching phones"],
    "technical": ["android app crashes constantly", "push notifications drain battery overnight"],
}
OPENINGS = ["", "Hello, ", "Hi there, ", "Good morning, ", "Sorry, but "]
CLOSINGS = ["", " again", " since Monday", ", please help", ", thanks"]

later = sys.argv[1:] == ["later"]
chance = random.Random(later)
out = csv.writer(sys.stdout, lineterminator="\n")
out.writerow(["ticket_id", "channel", "message", "team"])
for number in range(1001, 1601) if later else range(1, 601):
    team = chance.choice(list(ABOUT))
    from_app = later and chance.random() < 0.4
    matter = chance.choice((SINCE_THE_APP if from_app else ABOUT)[team])
    # Some tickets raise two matters, and either team may have taken them.
    if chance.random() < 0.2:
        matter += f" and {chance.choice(ABOUT[chance.choice(list(ABOUT))])}"
    channel = "app" if from_app else chance.choice(["email", "web", "chat"])
    out.writerow([f"T{number:04}", channel, chance.choice(OPENINGS) + matter + chance.choice(CLOSINGS), team])
