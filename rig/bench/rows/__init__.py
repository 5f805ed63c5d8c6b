"""Every row, in the order of a run.

To add one, write a function from an `Arena` to `Results` (`timing.race` makes one of a job), and
list it with its targets in the `ROWS` of a module here.
"""

from bench.rows import (
    calendar,
    documents,
    finding,
    gateway,
    hosting,
    mailbox,
    reading,
    routes,
    sending,
    starting,
)

ROWS = [
    *starting.ROWS,
    *finding.ROWS,
    *reading.ROWS,
    *sending.ROWS,
    *routes.ROWS,
    *mailbox.ROWS,
    *calendar.ROWS,
    *documents.ROWS,
    *gateway.ROWS,
    *hosting.ROWS,
]
