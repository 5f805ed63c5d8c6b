"""A newsletter as marketing tools write them: 60 KB of HTML around 1,200 tokens of text."""

import random

from fixtures.inbox import prose

STORIES = 15
FONT = "font-family:'Helvetica Neue',Helvetica,Arial,sans-serif;mso-line-height-rule:exactly;"
TABLE = (
    '<table role="presentation" width="100%" border="0" cellpadding="0" cellspacing="0" '
    'style="border-collapse:collapse;mso-table-lspace:0pt;mso-table-rspace:0pt;min-width:100%;">'
    '<tbody><tr><td valign="top" align="left" class="block" style="padding:9px 18px;{}">\n{}\n'
    "</td></tr></tbody></table>"
)


def newsletter(seed: int) -> str:
    """It ends with the words `Edition SEED ends here`."""
    rng = random.Random(seed)
    rules = "".join(
        f"@media only screen and (max-width:480px){{.column{n}{{width:100%!important}}}}\n"
        for n in range(60)
    )
    stories = "".join(_story(rng, number) for number in range(1, STORIES + 1))
    return (
        f"<!doctype html><html><head><style>{rules}</style></head><body>"
        '<div style="display:none;max-height:0;overflow:hidden">This week at the bakery</div>'
        f"{stories}{_block(f'Edition {seed} ends here.')}</body></html>"
    )


def _story(rng: random.Random, number: int) -> str:
    link = f"https://news.northgate.test/stories/{rng.randrange(10**6)}"
    tracking = f"?utm_source=newsletter&amp;utm_medium=email&amp;mc_eid={rng.randbytes(5).hex()}"
    pieces = (
        f'<img src="https://img.northgate.test/{rng.randbytes(16).hex()}.jpg" alt="" width="564">',
        f'<h2 style="{FONT}font-size:22px;color:#202020;">Story {number}: news from the shop</h2>',
        f'<p style="{FONT}font-size:16px;line-height:150%;">{prose(rng.randrange(10**6), 5)}</p>',
        f'<a href="{link}{tracking}" style="{FONT}color:#007c89;" target="_blank">Read more</a>',
    )
    return _block(_block(_block("".join(map(_block, pieces)))))


def _block(content: str) -> str:
    return TABLE.format(f"{FONT}word-break:break-word;", content)
