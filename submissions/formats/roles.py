"""Tell what a column holds from its name, for files that no config describes."""

import re
from collections.abc import Mapping, Sequence

from submissions.tables.header import plain_name

Hints = Mapping[str, Sequence[str]]  # for a role, the names that a config gives its column

_ID = "(id|ids|no|nr|num|number|nummer|code|key|idx|index|uri|name)?"
_ID_OF = "(id|cod|code|codigo)?"  # as in id_client
# Earlier patterns of a role are surer than later ones.
_PATTERNS = {
    "user": (
        f"{_ID_OF}(user|customer|cust|cliente?|member|visitor|shopper|reader|listener|viewer"
        "|player|account|buyer|reviewer|person|patron|student|subscriber"
        f"|kunden?|(be)?nutzer|utilisateur|usu[aá]rio|utente|klant){_ID}|uid|ncodpers",
        f"(session|playlist|query|topic|request|impression){_ID}|sessiontype|pid|qid|sid",
    ),
    "item": (
        f"{_ID_OF}(item|product|prod|article|movie|film|song|track|book|repo|stock|game|doc"
        "|document|video|anime|recipe|business|venue|place|content|course|job|sku|asin|isbn"
        f"|artikel|produkt|produit|produc?to|prodotto|art[ií]culo){_ID}|aid|iid",
        f"(artist|hotel|app|news|post|page|offer|show|poi|location){_ID}",
    ),
    "list": (
        "(predicted|recommended|added|true|expected|prev|previous|past)?"
        "(item|product|article|movie|song|track|repo)(s|ids|list)",
        "predictions?|predicted|expected|recommendations?|recs|labels|answers?|(ground)?truth",
        "history|sequence",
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
    "basket": (f"(basket|invoice|order|transaction|receipt|cart|bestell(ung)?){_ID}",),
    "event": ("(event|action|behaviou?r|interaction)(type|name)?|type",),
    "weight": ("weight|count|plays|playcount|listens",),
}


def find_role(names: Sequence[str], role: str, hints: Hints | None = None) -> str | None:
    """Return the name that best fits the role, or None. `hints` are names known to have it."""
    known = [re.escape(plain_name(name)) for name in (hints or {}).get(role, ())]
    plain = list(map(plain_name, names))
    for pattern in map(re.compile, (*known, *_PATTERNS[role])):
        for name, spelt in zip(names, plain, strict=True):
            if pattern.fullmatch(spelt):
                return name
    return None


def are_places(names: Sequence[str]) -> bool:
    """Return whether there are several names, which differ only in their numbers."""
    return len(names) > 1 and len({re.sub(r"\d+", "#", name) for name in names}) == 1
