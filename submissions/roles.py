"""Tell what a column holds from its name, for files that no config describes."""

import re
from collections.abc import Mapping, Sequence

from submissions.header import plain_name

_ID = "(id|ids|no|nr|num|number|code|key|idx|index|uri|name)?"
# Earlier patterns of a role are surer than later ones.
_PATTERNS = {
    "user": (
        f"(user|customer|cust|client|member|visitor|shopper|reader|listener|viewer|player"
        f"|account|buyer|reviewer|person|patron|student|subscriber){_ID}|uid|ncodpers",
        f"(session|playlist|query|topic){_ID}|sessiontype|pid|qid|sid",
    ),
    "item": (
        f"(item|product|prod|article|movie|film|song|track|book|repo|stock|game|doc|document"
        f"|video|anime|recipe|business|venue|place|content|course|job|sku|asin|isbn){_ID}"
        "|aid|iid",
        f"(artist|hotel|app|news|post|page|offer|show|poi|location){_ID}",
    ),
    "list": (
        "(predicted|recommended|added|true|expected)?"
        "(item|product|article|movie|song|track|repo)(s|ids|list)",
        "predictions?|predicted|expected|recommendations?|recs|labels|answers?|(ground)?truth",
    ),
    "row": ("id|rowid|row",),
    "rank": ("rank|ranking|position|pos",),
    "score": ("score|probability|prob|confidence",),
    "rating": ("(predicted|true|user|book)?ratings?|stars|overall",),
    "relevance": ("relevance|relevant|rel|label|target|grade|clicked|isrelevant",),
    "usage": ("usage",),
    "time": (
        "(unix)?(time|timestamp|datetime|date)|ts|tdat",
        ".*(date|time|timestamp)|.*edat|.*edon|day|when",
    ),
    "basket": (f"(basket|invoice|order|transaction|receipt|cart){_ID}",),
    "event": ("(event|action|behaviou?r|interaction)(type|name)?|type",),
    "weight": ("weight|count|plays|playcount|listens",),
}


def find_role(
    names: Sequence[str], role: str, hints: Mapping[str, Sequence[str]] | None = None
) -> str | None:
    """Return the name that best fits the role, or None. `hints` are names known to have it."""
    known = [re.escape(plain_name(name)) for name in (hints or {}).get(role, ())]
    for pattern in (*known, *_PATTERNS[role]):
        for name in names:
            if re.fullmatch(pattern, plain_name(name)):
                return name
    return None
